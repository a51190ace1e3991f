import { RepobaseError } from '../../base/errors.js'
import { counted, grouped } from '../../base/wording.js'
import { isFolder } from '../../formats/pds/data-folder.js'
import { verifyEach, type VerifyEachOptions } from '../../inspect/verify-each.js'
import type { Verdict } from '../../inspect/verify.js'
import type { Outcome } from '../../repo/many/outcomes.js'
import type { AllFlag } from '../flags/many.js'
import type { SourceFlags } from '../flags/source.js'
import type { Layout } from '../output/layout.js'
import type { Context } from '../runtime/context.js'
import { noteFailure, type RepoRow, repoRow } from './failures.js'
import { withRepos } from './repos.js'

type Row = RepoRow<Verdict> & { faults?: number }

/** Of each repo. JSON has them all. */
const MOST_FAULTS_NAMED = 10

const VERDICTS: Layout<Row> = {
  columns: ['name', 'did', 'ok', 'records', 'faults', 'signature'],
  fallback: (row, column) => (column === 'faults' ? row.problems?.length : undefined),
  table: () => [
    { title: 'name', text: (row) => row.name, tone: 'name' },
    { title: 'did', text: ({ name, did }) => (did === name ? null : did), optional: true },
    { title: 'records', text: (row) => row.records },
    { title: 'result', text: resultOf, tone: (row) => (row.ok ? 'good' : 'bad'), whole: true },
  ],
  empty: 'No repos.',
}

function resultOf({ ok, problems }: Row): string {
  if (!problems) return 'unreadable'
  return ok ? 'OK' : counted(problems.length, 'fault')
}

export async function verifyMany(
  context: Context,
  locations: string[],
  flags: SourceFlags & AllFlag,
  options: VerifyEachOptions,
): Promise<void> {
  const { out } = context
  const { blobFolder } = options
  if (blobFolder !== undefined && !isFolder(blobFolder)) {
    throw new RepobaseError('usage', `${blobFolder} is not a folder`)
  }
  const outcomes = await withRepos(context, locations, flags, (repos) => {
    let done = 0
    const onOutcome = (): void => out.progress(`Checked ${grouped(++done)} of ${grouped(repos.length)}`)
    return verifyEach(repos, { ...options, onOutcome })
  })
  const rows: Row[] = outcomes.map((outcome) => {
    const row = repoRow(outcome, (verdict) => ({ ...verdict, did: outcome.did }))
    return { ...row, ok: row.ok ?? false }
  })
  const failed = rows.filter(({ ok }) => !ok).length
  if (failed > 0) context.status = 1
  out.all(VERDICTS, rows)
  for (const outcome of outcomes) noteFindings(context, outcome)
  const records = rows.reduce((sum, row) => sum + (row.records ?? 0), 0)
  const lead = failed === 0 ? 'OK' : `${grouped(failed)} failed`
  const unsigned = options.key === undefined ? ' Signatures were not checked.' : ''
  out.note(`${lead}: ${counted(rows.length, 'repo')} and ${counted(records, 'record')} checked.${unsigned}`)
}

function noteFindings(context: Context, outcome: Outcome<Verdict>): void {
  const { out } = context
  if (outcome.error) return noteFailure(context, outcome)
  const { name } = outcome
  const { problems, notes } = outcome.result
  const named = problems.slice(0, MOST_FAULTS_NAMED)
  for (const { place, message } of named) out.note(`✗ ${name}: ${place}: ${message}`)
  const rest = problems.length - named.length
  if (rest > 0) out.note(`✗ ${name}: and ${grouped(rest)} more, which --json lists`)
  for (const note of notes) out.note(`Note: ${name}: ${note}`)
}
