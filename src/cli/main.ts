import { run } from './run.js'
import { processShell } from './shell.js'

export function main(): void {
  void run(process.argv.slice(2), processShell()).then((status) => (process.exitCode = status))
}
