// What import, pull and merge share: one undoable pass that puts each key of a source to a rule.

import type { Gap } from '../../atproto/fault.js'
import { counted, firstFew } from '../../base/wording.js'
import { type Change, join } from '../change.js'
import { isLive, type RepoEntry, scratchOver, withoutScratch } from '../entry.js'
import { firstEntry } from '../query/query.js'
import type { Source } from '../source.js'
import type { ChangeOptions, ChangeSet, ChangeSummary } from '../write/change-set.js'
import { openGaps } from './gaps.js'

export interface IntakeOptions extends ChangeOptions {
  /** How `log` and `undo` name the change set. */
  command?: string
  /** Told how many entries have been looked at. */
  onProgress?: (entries: number) => void
  /** Told of each blob that is left out, as the source holds it damaged. */
  onNotice?: (message: string) => void
}

export interface IntakeSummary extends ChangeSummary {
  /** Keys at which a record took the place of our scratch. */
  replacedScratch: string[]
}

export function describeReplacedScratch(keys: readonly string[]): string {
  return `Lasting records took the place of ${counted(keys.length, 'record')} with a TTL: ${firstFew(keys)}`
}

/** Decides one key: the entry to store, null to remove it, or `ours` to leave it. */
export type Rule = (
  key: string,
  ours: RepoEntry | undefined,
  theirs: RepoEntry | undefined,
) => RepoEntry | null | undefined

export interface Pass extends Pick<IntakeOptions, 'onProgress'> {
  command: string
  kind?: 'import' | 'push'
  /** The rule also sees the keys that only the repo has. */
  bothSides?: boolean
  /** The prover need not be told each key: the upstream stays as it is, or becomes a known tree. */
  untracked?: boolean
}

export async function isEmpty(source: Source): Promise<boolean> {
  return (await firstEntry(source)) === undefined
}

export async function applyRule(set: ChangeSet, source: Source, pass: Pass, rule: Rule): Promise<void> {
  const { command, kind = 'import', untracked } = pass
  const fresh = await isEmpty(set)
  set.logAs({ kind, command, fresh })
  set.establish()
  const pages =
    pass.bothSides && !fresh ? join(set.pages(), source.pages()) : lookUp(source, fresh ? undefined : set)
  let seen = 0
  for await (const pairs of pages) {
    const changes: Change[] = []
    for (const { key, before, after: theirs } of pairs) {
      const after = rule(key, before, theirs)
      if (after !== before) changes.push({ key, before, after: after ?? undefined })
    }
    await (untracked ? set.write(changes) : set.writeUpstream(changes))
    seen += pairs.length
    pass.onProgress?.(seen)
  }
}

/** Costs by the size of the source, where a join costs by the size of the repo too. */
async function* lookUp(source: Source, set: ChangeSet | undefined): AsyncGenerator<Change[]> {
  for await (const page of source.pages()) {
    const ours = await set?.lookUp(page.map((entry) => entry.key))
    yield page.map((after) => ({ key: after.key, before: ours?.get(after.key), after }))
  }
}

/** Shows a rule what lies under our scratch. A record takes the scratch's place, and a tombstone goes under it. */
export function beneathScratch(rule: Rule, replaced: string[]): Rule {
  return (key, ours, theirs) => {
    const lasting = withoutScratch(ours)
    const result = rule(key, lasting, theirs)
    if (!ours || ours === lasting) return result
    if (!result || result === lasting) return ours
    if (!isLive(result)) return scratchOver(result, ours.bytes, ours.expiresAt)
    replaced.push(key)
    return result
  }
}

/** The gaps of a repo and of the replica whose records it takes, less those that the other side knows better. */
export async function jointGaps(set: ChangeSet, replica: Source, replicaIsProven: boolean): Promise<Gap[]> {
  const { rev, floor } = set.head
  const theirRev = replica.head.rev ?? ''
  const ours = replicaIsProven && theirRev >= (rev ?? '') ? [] : await set.gaps()
  const theirs = floor !== null && theirRev !== '' && floor >= theirRev ? [] : await openGaps(replica)
  return ours.concat(theirs)
}
