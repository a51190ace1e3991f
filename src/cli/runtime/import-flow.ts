import { counted, grouped } from '../../base/wording.js'
import { pendingEdits } from '../../repo/query/query.js'
import type { Source } from '../../repo/source.js'
import type { ImportOptions } from '../../repo/upstream/import.js'
import { describeReplacedScratch, type IntakeSummary } from '../../repo/upstream/intake.js'
import { type ChangeFlags, preferredSide, type SideFlags } from '../flags/changes.js'
import { runChange } from './changes.js'
import type { Context } from './context.js'
import { writeRepo } from './stores.js'

export function progressOf({ out }: Context, verb: string, source: Source): (done: number) => void {
  const total = source.size ?? 0
  return (done) => out.progress(`${verb}: ${grouped(done)}${total >= done ? ` of ${grouped(total)}` : ''}`)
}

type Flags = ChangeFlags & SideFlags

/** What `import` and `pull` share: the choice of sides, and the question before local edits are dropped. */
export async function runImport<Summary extends IntakeSummary>(
  context: Context,
  flags: Flags,
  name: string,
  run: (options: Omit<ImportOptions, 'onProgress'>) => Promise<Summary>,
): Promise<Summary | undefined> {
  const { replace } = flags
  const prefer = preferredSide(flags)
  const dropped = await editsAtStake(context, flags)
  const deed = (): string => `drop ${counted(dropped, 'local edit')} and reset the repo to ${name}`
  const plan = { deed: dropped > 0 ? deed : undefined, counts: true }
  const onNotice = (message: string): void => context.out.note(message)
  const summary = await runChange(context, flags, plan, (options) =>
    run({ ...options, replace, prefer, onNotice }),
  )
  noteReplacedScratch(context, summary)
  return summary
}

export function noteReplacedScratch({ out }: Context, summary: IntakeSummary | undefined): void {
  if (summary?.replacedScratch.length) out.note(describeReplacedScratch(summary.replacedScratch))
}

async function editsAtStake(context: Context, { replace, yes, dryRun }: Flags): Promise<number> {
  if (!replace || yes || dryRun) return 0
  let edits = 0
  await writeRepo(context, { access: 'load', dryRun: true }, (repo) =>
    repo.read(async (view) => {
      for await (const page of pendingEdits(view)) edits += page.length
    }),
  )
  return edits
}
