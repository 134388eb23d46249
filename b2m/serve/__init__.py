"""MCP, HTTP and the page."""
