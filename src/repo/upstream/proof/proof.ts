// The upstream is proven when the records, with pending edits taken back, give the root of the commit.

import { commitProblems, readCommit } from '../../../atproto/commit.js'
import type { Write } from '../../../kv/types.js'
import { OWN_PREFIX } from '../../keys.js'
import type { Head, Source } from '../../source.js'
import { jsonWrite, type StoredRepo } from '../../state.js'
import { type Outline, outlineOf, rootOfOutline } from './outline.js'

const PREFIX = `${OWN_PREFIX}outline/`
/** A key and two digests, as JSON, take at most 7 kB. So a row stays far within a value. */
const SECTIONS_PER_ROW = 1024

type StoredSection = [key: string, layer: number, value: string, subtree: string | null]

/** Whether the head's commit is that of its rev, and has this root. */
export function commitHasRoot({ commit: block, rev }: Head, root: string): boolean {
  const commit = block && readCommit(block)
  return commit?.data === root && commit.rev === rev
}

/** Reads and hashes every record. */
export async function rootAfresh(source: Source): Promise<string> {
  return rootOfOutline(await outlineOf(source), source)
}

/** An export whose records give the root of the commit that it states is as proven as the store that wrote it. */
export async function withStatedCommit(source: Source): Promise<Source> {
  const commit = source.statedCommit && readCommit(source.statedCommit)
  const isUsable = commit?.did === source.head.did && commitProblems(commit).length === 0
  if (!isUsable || commit.data !== (await rootAfresh(source))) return source
  const { rev, bytes } = commit
  return { ...source, head: { ...source.head, rev, floor: rev, commit: bytes }, proves: async () => true }
}

export async function provesCommit(repo: StoredRepo, afresh: boolean): Promise<boolean> {
  if (!repo.head.commit) return false
  const proof = afresh ? null : await repo.rememberedProof()
  return commitHasRoot(repo.head, proof?.root ?? (await rootAfresh(repo)))
}

/** Whether a key that the repo lacks was absent at its floor or later, though the repo may have moved on since. */
export async function provesAbsence(repo: StoredRepo): Promise<boolean> {
  const proof = await repo.rememberedProof()
  const root = await rootAfresh(repo)
  return commitHasRoot(repo.head, root) || (proof?.intact === true && proof.root === root)
}

/** Undefined if none is stored that can be trusted. */
export async function storedOutline(repo: StoredRepo): Promise<Outline | undefined> {
  if (!(await repo.rememberedProof())) return undefined
  const outline: Outline = []
  for await (const row of repo.kv.scan({ prefix: PREFIX })) {
    for (const [key, layer, value, subtree] of JSON.parse(row.value.toString()) as StoredSection[]) {
      outline.push({ key, layer, value, subtree })
    }
  }
  return outline
}

/** The writes and removals after which the rows are this outline. */
export async function outlineRows(
  { kv }: StoredRepo,
  outline: Outline,
): Promise<Map<string, Write | undefined>> {
  const rows = new Map<string, Write | undefined>()
  for await (const { key } of kv.scan({ prefix: PREFIX })) rows.set(key, undefined)
  for (let start = 0; start < outline.length; start += SECTIONS_PER_ROW) {
    const sections = outline.slice(start, start + SECTIONS_PER_ROW)
    const stored = sections.map(({ key, layer, value, subtree }): StoredSection => [
      key,
      layer,
      value,
      subtree,
    ])
    const key = PREFIX + String(start).padStart(10, '0')
    rows.set(key, jsonWrite(key, JSON.stringify(stored)))
  }
  return rows
}
