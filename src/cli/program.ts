import { Command, CommanderError } from 'commander'
import { globalOptions } from './flags/global.js'
import { HELP } from './flags/help.js'
import type { Context, Define } from './runtime/context.js'

type Load = () => Promise<{ define: Define }>

const COMMANDS: Record<string, Record<string, Load>> = {
  'Everyday commands:': {
    pull: () => import('./commands/pull.js'),
    import: () => import('./commands/import.js'),
    list: () => import('./commands/list.js'),
    count: () => import('./commands/count.js'),
    sql: () => import('./commands/sql.js'),
    get: () => import('./commands/get.js'),
    delete: () => import('./commands/delete.js'),
    diff: () => import('./commands/diff.js'),
    undo: () => import('./commands/undo.js'),
    push: () => import('./commands/push.js'),
  },
  'Records:': {
    put: () => import('./commands/put.js'),
    create: () => import('./commands/create.js'),
    patch: () => import('./commands/patch.js'),
    edit: () => import('./commands/edit.js'),
    apply: () => import('./commands/apply.js'),
  },
  'The repo:': {
    init: () => import('./commands/init.js'),
    info: () => import('./commands/info.js'),
    collections: () => import('./commands/collections.js'),
    tombstones: () => import('./commands/tombstones.js'),
    snapshot: () => import('./commands/snapshot.js'),
    blobs: () => import('./commands/blobs.js'),
    blob: () => import('./commands/blob.js'),
    mst: () => import('./commands/mst.js'),
  },
  'Snapshots and replicas:': {
    export: () => import('./commands/export.js'),
    verify: () => import('./commands/verify.js'),
    merge: () => import('./commands/merge.js'),
    keygen: () => import('./commands/keygen.js'),
  },
  'History:': {
    status: () => import('./commands/status.js'),
    log: () => import('./commands/log.js'),
    show: () => import('./commands/show.js'),
    restore: () => import('./commands/restore.js'),
    compact: () => import('./commands/compact.js'),
  },
  'The KV underneath:': {
    kv: () => import('./commands/kv.js'),
    namespaces: () => import('./commands/namespaces.js'),
    sweep: () => import('./commands/sweep.js'),
    serve: () => import('./commands/serve.js'),
    token: () => import('./commands/token.js'),
  },
  'Help:': {
    completion: () => import('./commands/completion.js'),
  },
}

const ALIASES: Partial<Record<string, string>> = { list: 'ls', delete: 'rm' }

/** The program with the commands that `argv` may mean. Leaving out the rest is most of a quick start. */
export async function buildProgram(context: Context, argv: readonly string[] = []): Promise<Command> {
  const { stdout, stderr } = context.shell
  const program = globalOptions(new Command('repobase'))
    .description('Inspect, verify and edit AT Protocol repos.')
    .option('-V, --version', 'print the version')
    .helpOption('-h, --help', 'explain a command, with examples')
    .configureHelp(HELP)
    .configureOutput({
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
      outputError: () => undefined,
      getOutHelpWidth: () => Math.min(stdout.terminal?.columns ?? 100, 120),
      getErrHelpWidth: () => Math.min(stderr.terminal?.columns ?? 100, 120),
      getOutHasColors: () => false,
      getErrHasColors: () => false,
    })
    .exitOverride()
    .hook('preAction', () => context.prepare())
    .on('option:version', () => {
      const { createRequire } = process.getBuiltinModule('node:module')
      const { version } = createRequire(import.meta.url)('repobase/package.json') as { version: string }
      stdout.write(`${version}\n`)
      throw new CommanderError(0, 'commander.version', version)
    })
  context.flags = program.opts()

  const all = Object.entries(COMMANDS).flatMap(([group, commands]) =>
    Object.entries(commands).map(([name, load]) => ({ group, name, load })),
  )
  const named = all.filter(({ name }) => argv.some((word) => word === name || word === ALIASES[name]))
  const wanted = named.length > 0 && !argv.includes('completion') ? named : all
  for (const { group, name, load } of wanted) {
    const command = program.command(name).helpGroup(group)
    if (ALIASES[name]) command.alias(ALIASES[name])
    const { define } = await load()
    define(command, context)
  }
  return program.commandsGroup('Help:').helpCommand('help [command]', 'explain a command')
}
