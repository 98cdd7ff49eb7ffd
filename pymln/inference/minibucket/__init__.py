"""Importance sampling from weighted mini-buckets, for networks that are somewhat too wide to eliminate."""
