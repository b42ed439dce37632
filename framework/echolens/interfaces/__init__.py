"""The four abstract classes that plugins implement."""
