"""The abstract classes that plugins implement."""
