import { counted, firstFew } from '../../base/wording.js'
import { merge } from '../../repo/upstream/merge.js'
import { type ChangeFlags, changeOptions } from '../flags/changes.js'
import { describeCommand } from '../flags/help.js'
import { type SourceFlags, sourceOptions } from '../flags/source.js'
import { runChange, showCounts } from '../runtime/changes.js'
import type { Define } from '../runtime/context.js'
import { noteReplacedScratch, progressOf } from '../runtime/import-flow.js'
import { readSource } from '../runtime/sources.js'
import { writeRepo } from '../runtime/stores.js'

export const define: Define = (command, context) => {
  describeCommand(
    command,
    'join another replica of the same repo',
    ['merge laptop.db', 'merge phone.ndjson --dry-run'],
    'Of two edits the later wins, and a delete is an edit. The later proven upstream outranks an older copy.',
  )
    .argument('<source>', 'a store, an NDJSON export or any other snapshot')
    .option('--source-namespace <name>', 'which repo of a store to take, if not that of -n')
  changeOptions(sourceOptions(command), false).action(
    async (location: string, flags: SourceFlags & ChangeFlags & { sourceNamespace?: string }) => {
      await readSource(context, location, { ...flags, namespace: flags.sourceNamespace }, async (source) => {
        const onProgress = progressOf(context, 'Merging', source)
        const onNotice = (message: string): void => context.out.note(message)
        const summary = await writeRepo(context, { ...flags, access: 'load' }, (repo) =>
          runChange(context, flags, { counts: true }, (run) =>
            merge(repo, source, { onProgress, onNotice, ...run }),
          ),
        )
        noteReplacedScratch(context, summary)
        if (summary?.scratch) {
          context.out.note(
            `Left out ${counted(summary.scratch, 'record')} with a TTL; such records are never merged.`,
          )
        }
        if (summary?.outranked.length) {
          const edits = counted(summary.outranked.length, 'local edit')
          context.out.note(`${edits} gave way to a later change: ${firstFew(summary.outranked)}`)
        }
        showCounts(context, summary, `Merged ${source.name}`)
      })
    },
  )
}
