"""Rules of particular machines: 2-D block descriptors, and unravelling flat indices."""
