// Preloaded into each timed process, to report its peak memory in kB on descriptor 3.
const fs = require('node:fs')

process.on('exit', () => {
  // On Linux, maxRSS starts at the size of the parent, which holds the generated repos.
  const status =
    process.platform === 'linux' && /VmHWM:\s*(\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))
  fs.writeSync(3, status ? status[1] : String(process.resourceUsage().maxRSS))
})
