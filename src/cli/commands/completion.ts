import { Argument, type Command, type Option } from 'commander'
import { describeCommand } from '../flags/help.js'
import type { Define } from '../runtime/context.js'

/** What can follow one command. `path` is its words, each after a space. */
interface Level {
  path: string
  commands: Command[]
  options: Option[]
  /** The values that its first argument can take. */
  words: string[]
}

export const define: Define = (command, context) => {
  describeCommand(command, 'print a completion script for a shell', [
    'completion bash >> ~/.bashrc',
    'completion zsh >> ~/.zshrc',
    'completion fish > ~/.config/fish/completions/repobase.fish',
  ])
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => context.out.write(SCRIPTS[shell](levelsOf(command.parent!, ''))))
}

function levelsOf(command: Command, path: string): Level[] {
  const help = command.createHelp()
  const options = [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)]
  const words = command.registeredArguments.at(0)?.argChoices ?? []
  const below = command.commands.flatMap((child) =>
    namesOf(child).flatMap((name) => levelsOf(child, `${path} ${name}`)),
  )
  return [{ path, commands: [...command.commands], options, words }, ...below]
}

const namesOf = (command: Command): string[] => [command.name(), ...command.aliases()]
const flagsOf = ({ short, long }: Option): string[] => [long, short].filter((flag) => flag !== undefined)
const quote = (text: string): string => `'${text.replace(/['\\]/g, '')}'`
const pathsOf = (levels: Level[]): string[] => levels.slice(1).map(({ path }) => quote(path))

/** For bash and zsh: sets `found` from `typed`, `previous` and `current`, or leaves it empty for file names. */
function candidates(levels: Level[]): string {
  const choices = new Map(
    levels
      .flatMap(({ options }) => options)
      .filter((option) => option.required)
      .map((option) => [flagsOf(option).join('|'), option.argChoices ?? []]),
  )
  const cases = levels.map(({ path, commands, options, words }) => {
    const names = [...commands.flatMap(namesOf), ...words]
    return `    ${quote(path)}) found=${quote(names.join(' '))} flags=${quote(options.flatMap(flagsOf).join(' '))} ;;`
  })
  return `  local level='' word found flags
  for word in "\${typed[@]}"; do
    case "$level $word" in ${pathsOf(levels).join('|')}) level="$level $word" ;; esac
  done
  case "$level" in
${cases.join('\n')}
  esac
  case "$current" in -*) found=$flags ;; esac
  case "$previous" in
${[...choices].map(([flags, values]) => `    ${flags}) found=${quote(values.join(' '))} ;;`).join('\n')}
  esac`
}

const SCRIPTS = {
  bash: (levels: Level[]): string => `_repobase() {
  local typed=("\${COMP_WORDS[@]:1:COMP_CWORD-1}") previous=\${COMP_WORDS[COMP_CWORD-1]} current=\${COMP_WORDS[COMP_CWORD]}
${candidates(levels)}
  COMPREPLY=($(compgen -W "$found" -- "$current"))
}
complete -o default -F _repobase repobase
`,

  zsh: (levels: Level[]): string => `#compdef repobase
_repobase() {
  local -a typed=("\${(@)words[2,CURRENT-1]}")
  local previous=\${words[CURRENT-1]} current=\${words[CURRENT]}
${candidates(levels)}
  if [[ -n $found ]]; then compadd -- \${=found}; else _files; fi
}
if [[ $funcstack[1] == _repobase ]]; then _repobase "$@"; else compdef _repobase repobase; fi
`,

  fish: (levels: Level[]): string => {
    const lines = levels.flatMap(({ path, commands, options, words }) => {
      const start = `complete -c repobase -n "__repobase_at ${quote(path)}"`
      return [
        ...commands.flatMap((command) =>
          namesOf(command).map((name) => `${start} -f -a ${name} -d ${quote(command.summary())}`),
        ),
        ...words.map((word) => `${start} -f -a ${word}`),
        ...options.map(({ long = '', short, required, argChoices, description }) => {
          const parts = [start, `-l ${long.slice(2)}`]
          if (short) parts.push(`-s ${short[1]}`)
          if (argChoices) parts.push(`-x -a ${quote(argChoices.join(' '))}`)
          else if (required) parts.push('-r')
          return [...parts, `-d ${quote(description)}`].join(' ')
        }),
      ]
    })
    return `function __repobase_at
  set -l level ''
  for word in (commandline -opc)
    contains -- "$level $word" ${pathsOf(levels).join(' ')}; and set level "$level $word"
  end
  test "$level" = "$argv[1]"
end
${lines.join('\n')}
`
  },
}
