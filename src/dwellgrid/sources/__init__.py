"""From a path, glob, zip, URL or frame to local files."""
