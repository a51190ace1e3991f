import { Option } from 'commander'
import { describeGap } from '../../atproto/fault.js'
import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import { checkChosen } from '../../formats/open.js'
import type { Source } from '../../repo/source.js'
import { fillGaps, type FillSummary } from '../../repo/upstream/fill-gaps.js'
import { openGaps } from '../../repo/upstream/gaps.js'
import { importSource } from '../../repo/upstream/import.js'
import { type ChangeFlags, changeOptions, type SideFlags, sideOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { namesMany } from '../flags/many.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { runChange, showCounts } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { noteReplacedScratch, progressOf, runImport } from '../runtime/import-flow.js'
import { announce, readSource } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = SourceFlags &
  SideFlags &
  ChangeFlags & { each?: boolean; fillGaps?: boolean; sourceNamespace?: string }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'take in a CAR, JSON of many kinds, or a folder',
    [
      'import alice.car',
      'import broken.car --salvage',
      'import backup.car --fill-gaps',
      'import --each backups/',
      'import - --did did:web:example.com < jetstream.ndjson',
    ],
    "A CAR becomes the repo's upstream, and one that lacks blocks is completed from the repo. Events are news of the upstream. Local edits survive both. Anything else is written as local edits.",
  )
    .argument('<source...>', 'a snapshot file, a folder, a store, or - for standard input')
    .addOption(
      new Option('--each', 'take many repos, each into the namespace named by its DID').conflicts([
        'replace',
        'fillGaps',
      ]),
    )
    .option('--source-namespace <name>', 'which repo of a store to take, if not that of -n')
    .addOption(
      new Option('--fill-gaps', 'take only what an earlier --salvage lost').conflicts([
        'replace',
        'ours',
        'theirs',
      ]),
    )
  changeOptions(sideOptions(sourceOptions(command))).action(async (locations: string[], flags: Flags) => {
    if (flags.each) return (await import('../many/import.js')).importMany(context, locations, flags)
    if (await namesMany(locations, flags)) {
      throw new RepobaseError('usage', 'to import several repos, add --each')
    }
    const [location] = locations
    const reading = { ...flags, namespace: flags.sourceNamespace, quiet: true }
    await readSource(context, location, reading, async (source) => {
      checkChosen(source, flags.did)
      await (flags.fillGaps ? fill(context, source, flags) : take(context, source, flags))
    })
  })
}

async function fill(context: Context, source: Source, flags: Flags): Promise<void> {
  await announce(context, source)
  const onNotice = (message: string): void => context.out.note(message)
  const filled = await writeRepo(context, flags, (repo) =>
    runChange(context, flags, { counts: true }, (run) => fillGaps(repo, source, { ...run, onNotice })),
  )
  noteReplacedScratch(context, filled)
  if (filled) showFilled(context, filled)
}

async function take(context: Context, source: Source, flags: Flags): Promise<void> {
  await checkCanComplete(context, source)
  let gaps = await openGaps(source)
  // What a CAR lacks is no loss if the repo completes it, which only the import shows.
  const mayComplete = source.tree !== undefined && gaps.length > 0 && !flags.replace
  if (!mayComplete) await announce(context, source)
  const onProgress = progressOf(context, 'Importing', source)
  const summary = await runImport(context, flags, source.name, (run) =>
    writeRepo(context, { access: 'load', dryRun: run.dryRun }, async (repo) => {
      const imported = await importSource(repo, source, { ...run, onProgress })
      if (mayComplete && !imported.hasGaps) gaps = []
      return imported
    }),
  )
  if (mayComplete && gaps.length > 0) await announce(context, source)
  showCounts(context, summary, `Imported ${source.name}`, flags.salvage ? { gaps } : {})
}

/** Refuses a CAR that lacks blocks before a store is made for it: only a repo can complete one. */
async function checkCanComplete(context: Context, source: Source): Promise<void> {
  if (source.events) return
  if (!source.missingCommit && !(await source.tree?.gaps())?.length) return
  await writeRepo(context, { access: 'load', dryRun: true }, (repo) =>
    repo.read(async ({ absence }) => absence && source.get([])),
  )
}

function showFilled(context: Context, { differing, gaps, ...counts }: FillSummary): void {
  const { out } = context
  if (differing.length > 0) {
    out.note(
      `The backup has another version of ${counted(differing.length, 'lost record')}: ${firstFew(differing)}`,
    )
  }
  if (gaps.length > 0) {
    out.note(`${counted(gaps.length, 'gap')} may still hide records: ${firstFew(gaps.map(describeGap))}`)
  }
  showCounts(context, counts, 'Filled gaps', { gaps })
}
