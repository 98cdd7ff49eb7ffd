"""What a run tells: predictions, scores, the report and the plot."""
