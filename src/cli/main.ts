import { run } from './run.js'
import { processShell } from './runtime/shell.js'

export function main(): void {
  const shell = processShell()
  void run(process.argv.slice(2), shell).then((status) => {
    process.exitCode = status
    // Exiting now saves tearing the heap down. Only a terminal can still have output under way.
    if (!shell.stdout.terminal && !shell.stderr.terminal) process.exit()
  })
}
