import { type Command, Option } from 'commander'
import type { SnapshotOptions } from '../../formats/open.js'
import { KINDS } from '../../formats/table.js'
import { choice, did } from './values.js'

export type SourceFlags = Pick<SnapshotOptions, 'from' | 'salvage' | 'did'>

export function sourceOptions(command: Command, salvage = true): Command {
  command
    .addOption(
      choice(new Option('--from <kind>', 'the kind of a snapshot, where its content does not tell'), KINDS),
    )
    .option('--did <did>', 'which account, where a snapshot holds several or names none', did)
  return salvage ? command.option('--salvage', 'take what can be proven from a damaged CAR') : command
}
