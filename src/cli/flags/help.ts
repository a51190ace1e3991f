import type { Command } from 'commander'

/** `summary` is the command's line in the list; `details` and `examples` follow it in its own help. */
export function describeCommand(
  command: Command,
  summary: string,
  examples: string[],
  details = '',
): Command {
  return command
    .summary(summary)
    .description(`${summary[0].toUpperCase()}${summary.slice(1)}. ${details}`.trim())
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  repobase ${example}`).join('\n')}`)
}
