"""Put a request and its inputs to the chooser, and describe the answer."""
