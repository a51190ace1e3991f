import { RepobaseError } from '../../base/errors.js'
import { diffStat, type DiffStat } from '../../inspect/diff-stat.js'
import { diff } from '../../inspect/diff.js'
import type { Difference } from '../../repo/change.js'
import { diffPending } from '../../repo/history/review.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { showDifferences } from '../output/differences.js'
import type { Layout } from '../output/layout.js'
import type { Context, Define } from '../runtime/context.js'
import { readRepo, readSource } from '../runtime/sources.js'

type Flags = SourceFlags & { stat?: boolean; exitCode?: boolean }

const STATS: Layout<DiffStat> = {
  columns: ['collection', 'create', 'update', 'delete', 'missing'],
  empty: 'No differences.',
}

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'show the pending edits, or compare two snapshots',
    ['diff', 'diff alice.car', 'diff old.car new.car --stat', 'diff fixtures.ndjson --exit-code'],
    'A record that B lacks is "missing", unless a tombstone or a complete CAR proves it deleted.',
  )
    .argument('[a]', 'the old side: a snapshot, a folder or a store; the upstream unless given')
    .argument('[b]', 'the new side; --db unless given')
    .option('--stat', 'only count the differences of each collection')
    .option('--exit-code', 'exit 1 if there are differences')
  sourceOptions(command).action(async (a: string | undefined, b: string | undefined, flags: Flags) => {
    if (a === undefined) {
      return readRepo(context, flags, (source) => show(context, diffPending(source), flags))
    }
    if (a === '-' && b === '-') throw new RepobaseError('usage', 'only one side can be standard input')
    const options = { ...flags, lazy: true }
    const optionsOfB = b === undefined ? { ...options, from: undefined } : options
    await readSource(context, a, options, (before) =>
      readSource(context, b, optionsOfB, (after) => show(context, diff(before, after), flags)),
    )
  })
}

async function show(context: Context, differences: AsyncIterable<Difference[]>, flags: Flags): Promise<void> {
  const { out } = context
  if (flags.stat) {
    const stats = await diffStat(differences)
    if (flags.exitCode && stats.length > 0) context.status = 1
    return out.all(STATS, stats)
  }
  const listing = showDifferences(out)
  let differs = false
  for await (const page of differences) {
    differs = true
    if (flags.exitCode) context.status = 1
    listing.add(page)
  }
  if (!differs && out.isForPerson) out.note('No differences.')
  else listing.end()
}
