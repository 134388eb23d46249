"""The live map and the API over HTTP."""
