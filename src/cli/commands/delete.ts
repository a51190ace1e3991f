import { isTid } from '../../atproto/tid.js'
import { RepobaseError } from '../../base/errors.js'
import { counted } from '../../base/wording.js'
import type { Change } from '../../repo/change.js'
import { isLive } from '../../repo/entry.js'
import { type RecordId, withId } from '../../repo/keys.js'
import { hasCollection } from '../../repo/query/query.js'
import type { RepoBase } from '../../repo/repo-base.js'
import { Batch } from '../../repo/write/batch.js'
import { deleteWhere, type Selection } from '../../repo/write/bulk.js'
import { recordsIn } from '../flags/arguments.js'
import { describeCommand } from '../flags/help.js'
import {
  describePeriod,
  notePeriod,
  type SelectionFlags,
  selectionIn,
  selectionOptions,
} from '../flags/selection.js'
import type { Layout } from '../output/layout.js'
import { runChange } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { writeRepo } from '../runtime/stores.js'

type Row = RecordId & { existed: boolean; version: number | null }

const DELETED: Layout<Row> = { columns: ['collection', 'rkey', 'existed', 'version'] }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'delete records, leaving tombstones',
    ['delete com.example.note hello', 'delete app.bsky.feed.like --until 2024-01-01 --yes'],
    'A key that was never seen gets a tombstone too. "undo" takes a delete back.',
  ).argument('<record...>', 'COLLECTION RKEY..., paths or at:// URIs; or a COLLECTION with filters')
  selectionOptions(command).action(async (words: string[], flags: SelectionFlags) => {
    const selection = selectionIn(context, words, flags)
    await (selection ? deleteSelected(context, selection, flags) : deleteNamed(context, words, flags))
  })
}

function rowOf({ key, before, after }: Change): Row {
  return withId(key, { existed: isLive(before), version: after!.version })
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

async function deleteNamed(context: Context, words: string[], flags: SelectionFlags): Promise<void> {
  const { out } = context
  const { ifVersion, ifCid, dryRun } = flags
  const batch = new Batch(
    recordsIn(words).map((record) => ({ action: 'delete', ...record, ifVersion, ifCid })),
  )
  const result = await writeRepo(context, { access: 'create', dryRun }, async (repo) => {
    await checkRkeys(repo, words)
    return runChange(context, flags, {}, (run) => repo.apply(batch, run))
  })
  if (!result) return
  for (const { key, before } of result.changes) {
    if (!before) out.note(`Nothing was at ${key}; it has a tombstone now.`)
    else if (!isLive(before)) out.note(`${key} was already deleted.`)
    else if (out.isForPerson) out.write(`Deleted ${out.safe(key)}\n`)
  }
  if (!out.isForPerson) out.all(DELETED, result.changes.map(rowOf))
}

async function deleteSelected(context: Context, selection: Selection, flags: SelectionFlags): Promise<void> {
  const { out } = context
  // Rows wait for the commit: none may report a delete that is then rolled back.
  const rows: Row[] = []
  const period = describePeriod(context, selection)
  const deed = ({ deleted }: { deleted: number }): string =>
    `delete ${counted(deleted, 'record')} of ${selection.collection}${period}`
  const summary = await writeRepo(context, flags, (repo) =>
    runChange(context, flags, { deed }, (run) =>
      deleteWhere(repo, selection, {
        onDifferences: (page) => void out.progress(`Deleting: ${rows.push(...page.map(rowOf))}`),
        ...run,
      }),
    ),
  )
  notePeriod(context, flags, period)
  if (!summary) return
  if (!out.isForPerson) out.all(DELETED, rows)
  else {
    out.write(
      summary.deleted > 0
        ? `Deleted ${counted(summary.deleted, 'record')}${period}; "repobase undo" takes it back.\n`
        : `No record${period} matches.\n`,
    )
  }
}
