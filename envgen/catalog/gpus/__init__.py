"""GPUs, by any name that people, drivers, schedulers or clouds give them."""
