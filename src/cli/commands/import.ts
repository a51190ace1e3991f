import { Option } from 'commander'
import { describeGap } from '../../atproto/fault.js'
import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import { fillGaps, type FillSummary, openGaps } from '../../repo/upstream/gaps.js'
import { type ChangeFlags, changeOptions, type SideFlags, sideOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { runChange, showCounts } from '../runtime/changes.js'
import type { Context, Define } from '../runtime/context.js'
import { runImport } from '../runtime/import-flow.js'
import { readSource } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

type Flags = SourceFlags & SideFlags & ChangeFlags & { fillGaps?: boolean; sourceNamespace?: string }

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'take in a CAR, JSON of many kinds, or a folder',
    [
      'import alice.car',
      'import broken.car --salvage',
      'import backup.car --fill-gaps',
      'import - --did did:web:example.com < jetstream.ndjson',
    ],
    "A CAR is checked whole and becomes the repo's upstream; local edits survive. Anything else is written as local edits.",
  )
    .argument('<source>', 'a snapshot file, a folder, a store, or - for standard input')
    .option('--source-namespace <name>', 'which repo of a store to take, if not that of -n')
    .addOption(
      new Option('--fill-gaps', 'take only what an earlier --salvage lost').conflicts([
        'replace',
        'ours',
        'theirs',
      ]),
    )
  changeOptions(sideOptions(sourceOptions(command))).action(async (location: string, flags: Flags) => {
    await readSource(context, location, { ...flags, namespace: flags.sourceNamespace }, async (source) => {
      if (flags.did && flags.did !== source.head.did) {
        throw new RepobaseError(
          'conflict',
          `${source.name} belongs to ${source.head.did ?? 'no account'}, not to ${flags.did}`,
        )
      }
      // A CAR that lacks blocks is refused here, before a store is made for it.
      await source.get([])
      if (flags.fillGaps) {
        const filled = await writeRepo(context, flags, (repo) =>
          runChange(context, flags, { counts: true }, (run) => fillGaps(repo, source, run)),
        )
        return filled && showFilled(context, filled)
      }
      const summary = await writeRepo(context, { ...flags, access: 'load' }, (repo) =>
        runImport(context, repo, source, flags),
      )
      const gaps = await openGaps(source)
      showCounts(context, summary, `Imported ${source.name}`, flags.salvage ? { gaps } : {})
    })
  })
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
