import { counted, grouped } from '../../base/wording.js'
import { pendingEdits } from '../../repo/query/query.js'
import type { RepoBase } from '../../repo/repo-base.js'
import type { Source } from '../../repo/source.js'
import { type ImportOptions, importSource } from '../../repo/upstream/import.js'
import type { ChangeSummary } from '../../repo/write/change-set.js'
import type { ChangeFlags, SideFlags } from '../flags/changes.js'
import { runChange } from './changes.js'
import type { Context } from './context.js'
import { expectManyPages } from './heap.js'

export function progressOf({ out }: Context, verb: string, source: Source): (done: number) => void {
  const total = source.size ?? 0
  return (done) => out.progress(`${verb}: ${grouped(done)}${total >= done ? ` of ${grouped(total)}` : ''}`)
}

/** What `import` and `pull` do once they have their source. */
export async function runImport(
  context: Context,
  repo: RepoBase,
  source: Source,
  flags: ChangeFlags & SideFlags,
  command?: string,
): Promise<ChangeSummary | undefined> {
  const { replace, ours, theirs } = flags
  expectManyPages()
  let pending = 0
  if (replace && !flags.yes && !flags.dryRun) {
    await repo.read(async (view) => {
      for await (const page of pendingEdits(view)) pending += page.length
    })
  }
  const deed =
    pending > 0
      ? () => `drop ${counted(pending, 'local edit')} and reset the repo to ${source.name}`
      : undefined
  const options: ImportOptions = {
    replace,
    command,
    prefer: ours ? 'ours' : theirs ? 'theirs' : undefined,
    onProgress: progressOf(context, 'Importing', source),
  }
  return runChange(context, flags, { deed, counts: true }, (run) =>
    importSource(repo, source, { ...options, ...run }),
  )
}
