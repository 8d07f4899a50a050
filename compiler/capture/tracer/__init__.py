"""One run of an entry: ATen calls become IR, and views and writes become values."""
