"""One module for each verb: arguments in, data out. Nothing here prints, exits or changes directory."""
