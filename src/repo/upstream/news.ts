import { cidOf } from '../../atproto/cid.js'
import { RepobaseError } from '../../base/errors.js'
import { isProven, type Source } from '../source.js'
import type { StoredRepo } from '../state.js'
import { complete } from './proof/complete.js'
import { type OutlinedTree, outlineOfTree } from './proof/outline.js'

/** What a source tells a repo of its upstream. */
export interface News {
  /**
   * `whole`: every record, so absence is a delete. `changes`: all that differs from the repo, deletes as
   * tombstones. `salvage`: the records that damage has left. `events`: unsigned, and each with its own rev.
   */
  extent: 'whole' | 'changes' | 'salvage' | 'events'
  source: Source
  /** The upstream afterwards, where the news tells all of it. */
  tree?: OutlinedTree
}

/** Undefined for a source that is no news, only records. A CAR that lacks blocks is completed, or refused. */
export async function newsIn(repo: StoredRepo, source: Source): Promise<News | undefined> {
  const { events, signed, tree } = source
  if (source.missingCommit) return nothingNew(repo, source)
  if (!events && !signed) return undefined
  const setback = setbackIn(repo, source)
  if (setback && !events) throw new RepobaseError('conflict', setback, { reason: 'older_snapshot' })

  if (tree && !setback && (await mayComplete(source))) {
    const completed = await complete(repo, source, tree)
    if (completed) return { extent: 'changes', source: completed.changes, tree: completed.tree }
  }
  if (events) return { extent: 'events', source }
  // Reading is what refuses a CAR that lacks blocks.
  await source.get([])
  return signed === 'complete'
    ? { extent: 'whole', source, tree: wholeTreeOf(source) }
    : { extent: 'salvage', source }
}

async function nothingNew(repo: StoredRepo, source: Source): Promise<News> {
  const { head } = repo
  const isHeld = head.commit && cidOf(head.commit) === source.missingCommit && (await isProven(repo))
  if (!isHeld) await source.get([])
  return {
    extent: 'changes',
    source: { name: source.name, kind: source.kind, head, get: async () => [], async *pages() {} },
  }
}

export function wholeTreeOf({ signed, tree }: Source): OutlinedTree | undefined {
  return signed === 'complete' && tree ? { root: tree.root, outline: () => outlineOfTree(tree) } : undefined
}

async function mayComplete({ events, tree, faults = [] }: Source): Promise<boolean> {
  return events || (faults.every(({ kind }) => kind === 'missing') && (await tree!.gaps()).length > 0)
}

/** Why the source's commit cannot follow the repo's, if it cannot. */
function setbackIn({ head }: StoredRepo, { name, head: theirs }: Source): string | undefined {
  if (head.rev !== null && (theirs.rev ?? '') < head.rev) {
    return `${name} (rev ${theirs.rev ?? 'none'}) is older than this repo (rev ${head.rev})`
  }
  const isOther = head.commit !== null && !(theirs.commit && head.commit.equals(theirs.commit))
  return theirs.rev === null && isOther ? `${name} has no rev, so it may be older than this repo` : undefined
}
