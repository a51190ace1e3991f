import { RepobaseError } from '../../base/errors.js'
import { counted, firstFew } from '../../base/wording.js'
import { copyBlobs } from '../blobs/upkeep.js'
import { newEntry, type RepoEntry, sameContent, sameFacts, withoutScratch } from '../entry.js'
import type { RepoBase } from '../repo-base.js'
import { asSource, checkSameDid, checkWritten, type Source, type SourceOrRepo } from '../source.js'
import { jsonWrite, NO_UPSTREAM } from '../state.js'
import type { ChangeSet } from '../write/change-set.js'
import { Follower, type Side } from './follow.js'
import { openGaps } from './gaps.js'
import {
  applyRule,
  beneathScratch,
  type IntakeOptions,
  type IntakeSummary,
  isEmpty,
  jointGaps,
  type Pass,
  type Rule,
} from './intake.js'
import { type News, newsIn, wholeTreeOf } from './news.js'
import { withStatedCommit } from './proof/proof.js'

export interface ImportOptions extends IntakeOptions {
  /** Resets content, DID and rev to the source's, whatever is here. */
  replace?: boolean
  /** Who wins a key that was changed on both sides. Without it, that is a `conflict`. */
  prefer?: Side
}

export interface ImportSummary extends IntakeSummary {
  /** Whether the repo is left with gaps. A damaged CAR that the repo completes leaves none. */
  hasGaps: boolean
}

/** What a pull adds to an import. Its source is the server's present state, which outranks any event. */
export interface Pulled {
  kind: 'import' | 'push'
}

/**
 * Takes a source into the repo. A signed snapshot becomes its upstream, events are news of that, and
 * local edits survive both. An empty repo becomes a replica of a store. Anything else is upserted as
 * local writes, and no deletion is inferred.
 */
export function importSource(
  repo: RepoBase,
  from: SourceOrRepo,
  options: ImportOptions = {},
): Promise<ImportSummary> {
  return asSource(from, async (source) => {
    let replacedScratch: string[] = []
    let hasGaps = false
    const summary = await repo.change(options, async (set) => {
      replacedScratch = await importInto(set, source, options)
      hasGaps = set.head.salvaged === true
    })
    return { ...summary, replacedScratch, hasGaps }
  })
}

/** Returns the keys at which scratch was replaced. */
export async function importInto(
  set: ChangeSet,
  source: Source,
  options: ImportOptions,
  pulled?: Pulled,
): Promise<string[]> {
  const { replace, prefer, onProgress } = options
  const command = options.command ?? `import ${source.name}${replace ? ' --replace' : ''}`
  const pass: Pass = { command, onProgress, kind: pulled?.kind }
  const replacedScratch: string[] = []

  if (replace) await replaceWith(set, await withStatedCommit(source), pass)
  else {
    checkSameDid(set.head.did, source.head.did, source.name, 'other_account')
    const did = set.head.did ?? source.head.did
    const news = await newsIn(set, source)
    if (await isFirstCopy(set, source)) await replaceWith(set, source, pass)
    else if (news) {
      const follower = await follow(set, news, pass, {
        prefer,
        current: pulled !== undefined,
        replacedScratch,
      })
      checkNoConflicts(follower.conflicts, source)
    } else await upsert(set, source, pass)
    set.state.upstream = { ...set.head, did }
  }

  await copyBlobs(set, source, options.onNotice)
  // A store's plain keys belong to whoever uses its KV, not to its repo.
  const reserved = source.kind === 'store' ? undefined : source.reserved?.()
  for await (const page of reserved ?? []) {
    await set.writePlain(new Map(page.map(([key, json]) => [key, jsonWrite(key, json)])))
  }
  return replacedScratch
}

/** A store, taken into an empty repo. As new edits, its records would be pushed, and outrank later ones. */
async function isFirstCopy(set: ChangeSet, { kind, absence }: Source): Promise<boolean> {
  return kind === 'store' && !absence && set.head.commit === null && isEmpty(set)
}

function checkNoConflicts(keys: string[], { name }: Source): void {
  if (keys.length === 0) return
  const message = `${counted(keys.length, 'record')} changed both here and in ${name}: ${firstFew(keys)}`
  throw new RepobaseError('conflict', message, { reason: 'changed_on_both_sides', keys })
}

interface Following {
  prefer: Side | undefined
  current: boolean
  replacedScratch: string[]
}

async function follow(
  set: ChangeSet,
  { extent, source, tree }: News,
  pass: Pass,
  following: Following,
): Promise<Follower> {
  const { prefer, current, replacedScratch } = following
  if (extent === 'events') await set.findFloor()
  const follower = new Follower(set.head, set.now, prefer)
  if (extent === 'events') {
    await applyRule(set, source, pass, beneathScratch(follower.events, replacedScratch))
    return follower
  }

  const { rev, commit } = source.head
  const whole = extent !== 'salvage'
  const rule = beneathScratch(follower.snapshot(rev, { whole, current }), replacedScratch)
  await applyRule(
    set,
    source,
    { ...pass, bothSides: extent === 'whole', untracked: tree !== undefined },
    rule,
  )
  if (tree) (await set.prover()).becomes(tree, follower.ahead)
  set.state.upstream = { ...set.head, rev, commit, ...(whole && { floor: rev, behind: [] }) }
  await set.setGaps(await openGaps(source))
  return follower
}

async function replaceWith(set: ChangeSet, source: Source, pass: Pass): Promise<void> {
  checkWritten(source)
  const tree = wholeTreeOf(source)
  await applyRule(set, source, { ...pass, bothSides: true, untracked: tree !== undefined }, replacing)
  const {
    did,
    rev,
    commit,
    handle,
    floor = null,
    behind = [],
  } = source.events ? { ...NO_UPSTREAM, did: source.head.did } : source.head
  set.state.upstream = { ...set.head, did, rev, commit, handle, floor, behind }
  const prover = await set.prover()
  prover.becomes(tree)
  await set.setGaps(await openGaps(source))
}

const replacing: Rule = (key, ours, theirs) => {
  if (!theirs) return null
  return ours && sameFacts(ours.facts, theirs.facts) && isUnchanged(ours, theirs)
    ? ours
    : newEntry(key, theirs.bytes, theirs.facts, theirs.expiresAt)
}

function isUnchanged(ours: RepoEntry | undefined, theirs: RepoEntry): boolean {
  return ours?.expiresAt === theirs.expiresAt && sameContent(ours, theirs)
}

async function upsert(set: ChangeSet, source: Source, pass: Pass): Promise<void> {
  const gaps = source.gaps && (await jointGaps(set, source, false))
  await applyRule(set, source, { ...pass, untracked: true }, (key, ours, theirs) => {
    if (isUnchanged(ours, theirs!)) return ours
    const { bytes, expiresAt, facts } = theirs!
    const needsTombstone = facts.covers && !withoutScratch(ours)
    const beneath = needsTombstone ? set.editor.edit(key, ours, null).after : ours
    return set.editor.edit(key, beneath, bytes, expiresAt).after
  })
  if (gaps) await set.setGaps(gaps)
}
