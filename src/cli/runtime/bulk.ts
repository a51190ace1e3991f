import { formatMoment, parseMoment } from '../../base/time.js'
import { counted, firstFew, grouped } from '../../base/wording.js'
import type { Change, Counts, Difference } from '../../repo/change.js'
import type { RepoBase } from '../../repo/repo-base.js'
import type { ChangeSummary } from '../../repo/write/change-set.js'
import type { Selection, SelectionOptions } from '../../repo/write/selection.js'
import type { ChangeFlags } from '../flags/changes.js'
import type { Layout } from '../output/layout.js'
import { runChange, totalOf } from './changes.js'
import type { Context } from './context.js'
import { noteWhyEmpty } from './query.js'
import { writeRepo } from './stores.js'

/** A write to many records. */
interface Bulk<Row, Summary> {
  verb: 'delete' | 'patch' | 'restore'
  /** Undefined for a list of records. */
  selection?: Selection
  layout: Layout<Row>
  rowOf: (change: Change) => Row
  run: (repo: RepoBase, options: SelectionOptions) => Promise<Summary>
  /** What to say of the records that it skipped, before their keys. */
  skipped: (count: number) => string
}

const PAST = { delete: 'Deleted', patch: 'Patched', restore: 'Restored' }

/** Asks, makes the write and shows its rows. */
export async function runBulk<Row extends object>(
  context: Context,
  flags: ChangeFlags,
  { verb, selection, layout, rowOf, run, skipped }: Bulk<Row, ChangeSummary & { skipped?: string[] }>,
): Promise<void> {
  const { out } = context
  const period = selection ? describePeriod(selection, context.shell.clock()) : ''
  const scope = selection ? ` of ${selection.collection}` : ''
  const deed = (preview: Counts): string => `${verb} ${counted(totalOf(preview), 'record')}${scope}${period}`

  // Rows wait for the commit: none may report a write that is then rolled back.
  const rows: Row[] = []
  const onDifferences = (page: Difference[]): void => {
    rows.push(...page.map(rowOf))
    out.progress(`${PAST[verb]}: ${grouped(rows.length)}`)
  }
  // The preview and the real run give the same notices.
  const heard = new Set<string>()
  const onNotice = (message: string): void => {
    if (!heard.has(message)) out.note(message)
    heard.add(message)
  }
  let found = 0
  const summary = await writeRepo(context, flags, async (repo) => {
    const done = await runChange(context, flags, { deed }, async (options) => {
      const result = await run(repo, { onDifferences, onNotice, ...options })
      found = totalOf(result)
      const keys = result.skipped ?? []
      if (keys.length > 0) onNotice(`${skipped(keys.length)}: ${firstFew(keys)}`)
      return result
    })
    if (selection && found === 0 && verb !== 'restore') {
      await repo.read((view) => noteWhyEmpty(context, view, selection))
    }
    return done
  })
  if (period && !summary) out.note(`Selected the records${period}.`)
  if (summary) out.written(layout, rows, describeResult(verb, totalOf(summary), period))
}

function describeResult(verb: keyof typeof PAST, count: number, period: string): string {
  if (verb === 'delete' && count === 0) return `No record${period} matches.`
  const advice = verb === 'delete' ? '; "repobase undo" takes it back' : ''
  return `${PAST[verb]} ${counted(count, 'record')}${period}${advice}.`
}

/** The cutoffs as dates, to follow "records"; empty if there are none. */
function describePeriod({ since, until }: Selection, now: number): string {
  const bounds = Object.entries({ since, before: until }).flatMap(([word, when]) =>
    when === undefined ? [] : `${word} ${formatMoment(parseMoment(when, now))}`,
  )
  return bounds.length > 0 ? ` made ${bounds.join(' and ')}` : ''
}
