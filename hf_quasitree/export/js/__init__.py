"""The export to JavaScript. `module/` is the source of its `index.js`, and `files/` has what is copied beside that."""
