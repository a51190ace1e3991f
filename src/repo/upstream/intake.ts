import type { ChangeOptions, ChangeSet } from '../write/change-set.js'
import { type Change, join } from '../change.js'
import type { RepoEntry } from '../entry.js'
import { firstEntry } from '../query/query.js'
import type { Source } from '../source.js'

export interface IntakeOptions extends ChangeOptions {
  /** How `log` and `undo` name the change set. */
  command?: string
  /** Told how many entries have been looked at. */
  onProgress?: (entries: number) => void
}

/** Decides one key: the entry to store, null to remove it, or `ours` to leave it. */
export type Rule = (
  key: string,
  ours: RepoEntry | undefined,
  theirs: RepoEntry | undefined,
) => RepoEntry | null | undefined

/**
 * What import, pull and merge share: one undoable pass that puts each key of a source to a rule.
 * With `bothSides`, the rule also sees the keys that only the repo has.
 */
export async function takeIn(
  set: ChangeSet,
  source: Source,
  options: IntakeOptions & { command: string; bothSides?: boolean },
  rule: Rule,
): Promise<void> {
  const fresh = (await firstEntry(set)) === undefined
  set.logAs({ kind: 'import', command: options.command, fresh })
  set.establish()
  const pages =
    options.bothSides && !fresh ? join(set.pages(), source.pages()) : lookUp(source, fresh ? undefined : set)
  let seen = 0
  for await (const pairs of pages) {
    const changes: Change[] = []
    for (const { key, before, after: theirs } of pairs) {
      const after = rule(key, before, theirs)
      if (after !== before) changes.push({ key, before, after: after ?? undefined })
    }
    await set.write(changes)
    options.onProgress?.((seen += pairs.length))
  }
}

/** Costs by the size of the source, where a join costs by the size of the repo too. */
async function* lookUp(source: Source, set: ChangeSet | undefined): AsyncGenerator<Change[]> {
  for await (const page of source.pages()) {
    const ours = await set?.lookUp(page.map((entry) => entry.key))
    yield page.map((after) => ({ key: after.key, before: ours?.get(after.key), after }))
  }
}
