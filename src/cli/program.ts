import { Command, CommanderError, Option } from 'commander'
import { choice, nonEmpty } from './flags/values.js'
import { FORMATS } from './output/formats.js'
import type { Context, Define } from './runtime/context.js'

type Load = () => Promise<{ define: Define }>

const COMMANDS: Record<string, Record<string, Load>> = {
  'Records:': {
    list: () => import('./commands/list.js'),
    get: () => import('./commands/get.js'),
    put: () => import('./commands/put.js'),
    create: () => import('./commands/create.js'),
    patch: () => import('./commands/patch.js'),
    edit: () => import('./commands/edit.js'),
    delete: () => import('./commands/delete.js'),
    apply: () => import('./commands/apply.js'),
  },
  'The repo:': {
    init: () => import('./commands/init.js'),
    info: () => import('./commands/info.js'),
    collections: () => import('./commands/collections.js'),
    tombstones: () => import('./commands/tombstones.js'),
    snapshot: () => import('./commands/snapshot.js'),
    blobs: () => import('./commands/blobs.js'),
    mst: () => import('./commands/mst.js'),
  },
  'Snapshots:': {
    import: () => import('./commands/import.js'),
    export: () => import('./commands/export.js'),
    verify: () => import('./commands/verify.js'),
    diff: () => import('./commands/diff.js'),
    keygen: () => import('./commands/keygen.js'),
  },
  'History:': {
    status: () => import('./commands/status.js'),
    log: () => import('./commands/log.js'),
    undo: () => import('./commands/undo.js'),
    restore: () => import('./commands/restore.js'),
    compact: () => import('./commands/compact.js'),
  },
  'Replicas and servers:': {
    merge: () => import('./commands/merge.js'),
    pull: () => import('./commands/pull.js'),
    push: () => import('./commands/push.js'),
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

/** The program with the commands that `argv` may mean. Leaving out the rest is most of a quick start. */
export async function buildProgram(context: Context, argv: readonly string[] = []): Promise<Command> {
  const { stdout, stderr } = context.shell
  const program = new Command('repobase')
    .description('Inspect, verify and edit AT Protocol repos.')
    .option(
      '--db <store>',
      'SQLite file, postgres:// URL, or to read only, a snapshot (REPOBASE_DB; default ./repobase.db)',
      nonEmpty,
    )
    .option(
      '-n, --namespace <name>',
      'which repo of the store (REPOBASE_NAMESPACE; default "default")',
      nonEmpty,
    )
    .option('--tenant <name>', 'whose keys, in a store that serve shares out', nonEmpty)
    .option('--config <file>', 'backends and namespaces in YAML (REPOBASE_CONFIG)', nonEmpty)
    .option('--server <address>', 'for kv: a running serve, with the token in REPOBASE_TOKEN', nonEmpty)
    .option('--tls-ca <file>', "with --server: use TLS, and trust this certificate for the server's")
    .addOption(
      choice(
        new Option(
          '--format <format>',
          'table on a terminal and tsv in a pipe, unless given (REPOBASE_FORMAT)',
        ),
        FORMATS,
      ),
    )
    .option('--json', 'the same as --format json')
    .option('-q, --quiet', 'in a pipe, do not report a write on standard error')
    .option('--no-color', 'plain text (NO_COLOR)')
    .option('-V, --version', 'print the version')
    .helpOption('-h, --help', 'explain a command, with examples')
    .configureHelp({ showGlobalOptions: true })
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
    .addHelpText(
      'after',
      '\nExamples:\n  repobase import alice.car\n  repobase list app.bsky.feed.post --since 30d',
    )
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
  const named = all.filter(({ name }) => argv.includes(name))
  for (const { group, name, load } of named.length > 0 && !argv.includes('completion') ? named : all) {
    ;(await load()).define(program.command(name).helpGroup(group), context)
  }
  return program.commandsGroup('Help:').helpCommand('help [command]', 'explain a command')
}
