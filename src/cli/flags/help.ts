import { type Command, Help, type HelpConfiguration, type Option } from 'commander'
import { SHOWN_ONLY_FOR } from './global.js'

const FIRST_EXAMPLES = [
  'pull alice.example.com',
  'list post --grep coffee -i',
  'delete app.bsky.feed.like --until 1y --dry-run',
]

export const HELP: HelpConfiguration = {
  showGlobalOptions: true,
  subcommandTerm: (command) => [command.name(), ...command.aliases()].join(', '),
  visibleOptions(this: Help, command) {
    return shownFor(command, Help.prototype.visibleOptions.call(this, command))
  },
  visibleGlobalOptions(this: Help, command) {
    return shownFor(command, Help.prototype.visibleGlobalOptions.call(this, command))
  },
  formatHelp(this: Help, command, helper) {
    const text = Help.prototype.formatHelp.call(this, command, helper)
    if (command.parent) return text
    // Commander would open with the options. A newcomer needs the commands first.
    const [usage, description, options, everyday, ...groups] = text.trimEnd().split('\n\n')
    const sections = [usage, description, everyday, examplesText(FIRST_EXAMPLES), ...groups, options]
    return `${sections.join('\n\n')}\n`
  },
}

function shownFor(command: Command, options: Option[]): Option[] {
  const family = command.parent?.parent ? command.parent : command
  return options.filter(({ long = '' }) => SHOWN_ONLY_FOR[long]?.includes(family.name()) ?? true)
}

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
    .addHelpText('after', `\n${examplesText(examples)}`)
}

function examplesText(examples: string[]): string {
  return ['Examples:', ...examples.map((example) => `  repobase ${example}`)].join('\n')
}
