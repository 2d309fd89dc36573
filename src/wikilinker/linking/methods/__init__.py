"""The disambiguation methods. Each is a class that implements `protocol.DisambiguationMethod`."""
