import { isTid } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { counted } from '../../base/wording.js'
import type { Change } from '../../repo/change.js'
import { isLive } from '../../repo/entry.js'
import { type RecordId, withId } from '../../repo/keys.js'
import { checkFullNames, hasCollection } from '../../repo/query/collections.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { Batch } from '../../repo/write/batch.js'
import { deleteWhere } from '../../repo/write/bulk.js'
import { deleteRecords } from '../../repo/write/delete-list.js'
import { isPiped, MANY_RECORDS, readListed, recordsIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import { type SelectionFlags, selectionIn, selectionOptions } from '../flags/selection.js'
import { conditionOptions } from '../flags/writes.js'
import type { Layout } from '../output/layout.js'
import { runBulk } from '../runtime/bulk.js'
import { runChange } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

type Row = RecordId & { existed: boolean; version: number | null }

const DELETED: Layout<Row> = { columns: ['collection', 'rkey', 'existed', 'version'] }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'delete records, leaving tombstones',
    [
      'delete com.example.note hello',
      'delete app.bsky.feed.post --until 1y --not embed --except keep.txt',
      'list post --grep oops | repobase delete - --yes',
    ],
    'A key that is named as an argument gets a tombstone even if it was never seen. "undo" takes a delete back.',
  ).argument('<record...>', MANY_RECORDS)
  conditionOptions(selectionOptions(command)).action(async (words: string[], flags: SelectionFlags) => {
    const selection = await selectionIn(context, words, flags)
    if (!selection && !isPiped(words)) return deleteNamed(context, words, flags)
    const listed = selection ? [] : await readListed(context, '-')
    await runBulk(context, flags, {
      verb: 'delete',
      selection,
      layout: DELETED,
      rowOf,
      run: (repo, options) =>
        selection ? deleteWhere(repo, selection, options) : deleteRecords(repo, listed, options),
      skipped: (count) => `Passed over ${counted(count, 'record')} that the repo does not have`,
    })
  })
}

function rowOf({ key, before, after }: Change): Row {
  return withId(key, { existed: isLive(before), version: after!.version })
}

async function deleteNamed(context: Context, words: string[], flags: SelectionFlags): Promise<void> {
  const { out } = context
  const { ifVersion, ifCid, dryRun } = flags
  const records = recordsIn(words)
  const batch = new Batch(records.map((record) => ({ action: 'delete', ...record, ifVersion, ifCid })))
  const result = await writeRepo(context, { access: 'create', dryRun }, async (repo) => {
    await checkFullNames(repo, records)
    await checkRkeys(repo, words)
    return runChange(context, flags, {}, (run) => repo.apply(batch, run))
  })
  if (!result) return
  const sentences: string[] = []
  for (const { key, before } of result.changes) {
    if (!before) out.note(`Nothing was at ${key}; it has a tombstone now.`)
    else if (!isLive(before)) out.note(`${key} was already deleted.`)
    else sentences.push(`Deleted ${key}`)
  }
  out.written(DELETED, result.changes.map(rowOf), sentences.join('\n'))
}

/** Refuses a list of collections, which would read as one collection and its rkeys. */
async function checkRkeys(repo: RepoBase, [collection, ...rkeys]: string[]): Promise<void> {
  const names = rkeys.filter((rkey) => !isTid(rkey))
  if (collection.includes('/') || names.length === 0) return
  await repo.read(async (view) => {
    for (const name of names) {
      if (!(await hasCollection(view, name)) || !(await hasCollection(view, collection))) continue
      throw new RepobaseError(
        'usage',
        `${name} is a collection too; delete from one at a time, or write ${collection}/${name} for a record of that name`,
      )
    }
  })
}
