import { type Command, Option } from 'commander'
import { FORMATS } from '../output/formats.js'
import { choice, nonEmpty } from './values.js'

/** Any command takes these, but they appear only in the help of those that are about them. */
export const SHOWN_ONLY_FOR: Partial<Record<string, string[]>> = {
  '--tenant': ['kv', 'namespaces', 'token'],
  '--config': ['kv', 'namespaces', 'serve', 'sweep'],
  '--server': ['kv'],
  '--tls-ca': ['kv'],
}

/** The flags that work before or after any command. */
export function globalOptions(program: Command): Command {
  return program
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
    .option('--tenant <name>', 'whose keys, in a store that serve shares out', nonEmpty)
    .option('--config <file>', 'backends and namespaces in YAML (REPOBASE_CONFIG)', nonEmpty)
    .option('--server <address>', 'a running serve, with the token in REPOBASE_TOKEN', nonEmpty)
    .option('--tls-ca <file>', "with --server: use TLS, and trust this certificate for the server's")
}
