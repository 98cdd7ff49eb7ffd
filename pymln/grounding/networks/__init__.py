"""The ground network, and what simplifies, conditions or cuts one."""
