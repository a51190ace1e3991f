#!/usr/bin/env node
// CommonJS, which spares every command the start of the ES module loader.
require('../dist/cli/main.cjs').main()
