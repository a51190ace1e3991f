import { RepobaseError } from '../../base/errors.js'
import { counted } from '../../base/wording.js'
import { restore, type RestoreOptions, restoreRecords, restoreWhere } from '../../repo/history/restore.js'
import { checkSameAccount, keyOfNamed, type NamedRecord } from '../../repo/query/names.js'
import { isPiped, MANY_RECORDS, readListed, recordsIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type SelectionFlags, selectionIn, selectionOptions } from '../flags/selection.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { nonEmpty } from '../flags/values.js'
import { runBulk } from '../runtime/bulk.js'
import { runChange, showWritten, WRITTEN, writtenRow } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { readSource } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = SelectionFlags & SourceFlags & { source?: string; sourceNamespace?: string; overwrite?: boolean }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'bring deleted records back, from history or a backup',
    [
      'restore com.example.note hello',
      'restore app.bsky.feed.post --since 1mo --source backup.car',
      'tombstones like | repobase restore - --yes',
    ],
    'Filters test the version that would come back.',
  )
    .argument('<record...>', MANY_RECORDS)
    .option('--source <source>', 'take the records from this snapshot, folder or store', nonEmpty)
    .option('--source-namespace <name>', 'which repo of a store to take, if not that of -n')
    .option('--overwrite', 'also replace records that are live')
  sourceOptions(selectionOptions(command)).action(async (words: string[], flags: Flags) => {
    if (flags.source === '-' && isPiped(words)) {
      throw new RepobaseError('usage', 'the list and --source cannot both be standard input')
    }
    const { overwrite, sourceNamespace: namespace } = flags
    if (flags.source === undefined && namespace !== undefined) {
      throw new RepobaseError('usage', '--source-namespace needs --source, which may be this store')
    }
    const onNotice = (message: string): void => context.out.note(message)
    if (flags.source === undefined) return restoreFrom(context, words, flags, { overwrite })
    await readSource(context, flags.source, { ...flags, namespace }, (source) =>
      restoreFrom(context, words, flags, { overwrite, source, onNotice }),
    )
  })
}

async function restoreFrom(
  context: Context,
  words: string[],
  flags: Flags,
  from: RestoreOptions,
): Promise<void> {
  const selection = await selectionIn(context, words, flags)
  const areNamed = !selection && !isPiped(words)
  const records = isPiped(words) ? await readListed(context, '-') : recordsIn(words)
  if (areNamed && records.length === 1) return restoreOne(context, records[0], flags, from)
  // Whoever names each record has been asked enough.
  await runBulk(context, areNamed ? { ...flags, yes: true } : flags, {
    verb: 'restore',
    selection,
    layout: WRITTEN,
    rowOf: writtenRow,
    run: (repo, options) =>
      selection
        ? restoreWhere(repo, selection, { ...from, ...options })
        : restoreRecords(repo, records, { ...from, ...options }),
    skipped: (count) => `Left ${counted(count, 'live record')} alone, for want of --overwrite`,
  })
}

async function restoreOne(
  context: Context,
  named: NamedRecord,
  flags: Flags,
  from: RestoreOptions,
): Promise<void> {
  const result = await writeRepo(context, flags, async (repo) => {
    await repo.read(async ({ head }) => checkSameAccount(head, named.did, keyOfNamed(named)))
    return runChange(context, flags, {}, (run) =>
      restore(repo, named.collection, named.rkey, { ...from, ...run }),
    )
  })
  if (result) showWritten(context, 'Restored', result.changes[0])
}
