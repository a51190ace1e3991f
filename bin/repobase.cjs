#!/usr/bin/env node
// CommonJS, because starting the ES module loader takes a fifth of a quick command's time.
require('../dist/cli/main.cjs').main()
