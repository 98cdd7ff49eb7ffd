"""What is done for the components that the quick order of elimination gives up, from cheap methods to dear ones."""
