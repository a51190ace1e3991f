// What `import` and `pull` of many repos share.

import { counted, grouped } from '../../base/wording.js'
import type { Kv } from '../../kv/kv.js'
import { type Counts } from '../../repo/change.js'
import type { Outcome } from '../../repo/many/outcomes.js'
import type { ImportOptions } from '../../repo/upstream/import.js'
import { describeReplacedScratch, type IntakeSummary } from '../../repo/upstream/intake.js'
import { type ChangeFlags, preferredSide, type SideFlags } from '../flags/changes.js'
import type { Layout } from '../output/layout.js'
import { countsIn, describeCounts, totalOf } from '../runtime/changes.js'
import type { Context } from '../runtime/context.js'
import { expectManyPages } from '../runtime/heap.js'
import { type Access, writeRepo } from '../runtime/stores.js'
import { noteFailure, type RepoRow, repoRow } from './failures.js'
import { checkWholeStore } from './repos.js'

type Options = Pick<ImportOptions, 'dryRun' | 'skipBasis' | 'prefer' | 'onNotice'> & {
  onOutcome: (outcome: Outcome<IntakeSummary>) => void
}

export interface Intake<Summary> {
  /** The flag that asked for it. */
  flag: string
  access: Access
  /** For the progress and the last sentence, such as "Pulled". */
  verb: string
  run: (kv: Kv, options: Options) => Promise<Outcome<Summary>[]>
  /** What a row has besides its counts. */
  more?: (summary: Summary) => object
}

const INTAKES: Layout<RepoRow<Counts>> = { columns: ['name', 'did', 'created', 'updated', 'deleted'] }

/** The rows come last, so that a reader who leaves early stops no write. */
export async function runIntake<Summary extends IntakeSummary>(
  context: Context,
  flags: ChangeFlags & SideFlags,
  { flag, access, verb, run, more }: Intake<Summary>,
): Promise<void> {
  const { out } = context
  const { dryRun } = flags
  await checkWholeStore(context, flag)
  expectManyPages()
  let done = 0
  const options: Options = {
    dryRun,
    skipBasis: true,
    prefer: preferredSide(flags),
    onNotice: (message) => out.note(message),
    onOutcome(outcome) {
      noteFailure(context, outcome)
      const scratch = outcome.result?.replacedScratch
      if (scratch?.length) out.note(`${outcome.did}: ${describeReplacedScratch(scratch)}`)
      out.progress(`${verb} ${counted(++done, 'repo')} so far`)
    },
  }
  const outcomes = await writeRepo(context, { access, dryRun }, ({ kv }) => run(kv, options))
  const rows = outcomes.map((outcome) =>
    repoRow(outcome, (summary) => ({ ...countsIn(summary), ...more?.(summary) })),
  )
  const sentence = summaryOf(outcomes, dryRun ? `Dry run: this would have ${verb.toLowerCase()}` : verb)
  if (!dryRun) return out.written(INTAKES, rows, sentence)
  out.all(INTAKES, rows)
  out.note(sentence)
}

function summaryOf(outcomes: Outcome<Counts>[], lead: string): string {
  const results = outcomes.flatMap(({ result }) => result ?? [])
  const sum = (field: keyof Counts): number => results.reduce((total, counts) => total + counts[field], 0)
  const totals = { created: sum('created'), updated: sum('updated'), deleted: sum('deleted') }
  const changed = results.filter((counts) => totalOf(counts) > 0).length
  const share = changed > 0 && changed < results.length ? ` in ${grouped(changed)} of them` : ''
  const failed = outcomes.length - results.length
  const failures = failed > 0 ? ` ${grouped(failed)} failed.` : ''
  return `${lead} ${counted(results.length, 'repo')}: ${describeCounts(totals)}${share}.${failures}`
}
