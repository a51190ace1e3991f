// A CAR of what is new since some rev lacks the nodes and records that did not change. Each missing node
// is a run of the keys that the repo holds; whatever else it holds around that run was deleted.

import { getBlock } from '../../../atproto/car/blocks.js'
import { cidOfDigest, type Digest } from '../../../atproto/cid.js'
import type { LostRange } from '../../../atproto/fault.js'
import { MstBuilder } from '../../../atproto/mst/builder.js'
import { walkMst } from '../../../atproto/mst/walk.js'
import { compareKeys } from '../../../base/key-order.js'
import { newEntry } from '../../entry.js'
import { SortedEntries } from '../../sorted-entries.js'
import type { SignedTree, Source } from '../../source.js'
import type { StoredRepo } from '../../state.js'
import { findRecords } from './find-records.js'
import {
  eachLeaf,
  type Leaf,
  type Outline,
  OutlineBuilder,
  type OutlinedTree,
  outlineOf,
  SECTION_LAYER,
  sectionOf,
} from './outline.js'
import { storedOutline } from './proof.js'

/** The lower keys of a section, not yet read. `key` is the one that they follow. */
interface Folded {
  key: string
  layer: typeof SECTION_LAYER
  subtree: Digest
  before: string | undefined
}

/** A piece of the upstream that the repo holds. */
type Piece = Leaf | Folded

/** A key that the CAR's nodes name, or the end of its tree, and the missing node just before that. */
interface Stop {
  leaf?: Leaf
  lost?: LostRange
}

/** A key's new record, or null for a delete. */
type Step = [key: string, record: Digest | null]

export interface Completed {
  /** Only what differs from the repo's upstream, with a tombstone for each delete. */
  changes: Source
  tree: OutlinedTree
}

/** Completes a signed tree that lacks blocks. Undefined if it and the repo do not give the signed root. */
export async function complete(
  repo: StoredRepo,
  source: Source,
  tree: SignedTree,
): Promise<Completed | undefined> {
  const match = await matchUp(repo, tree)
  if (!match) return undefined
  const { steps, whole } = match
  const lacking = steps.flatMap(([, record]) =>
    record === null || getBlock(tree.blocks, record) ? [] : record,
  )
  const keys = steps.map(([key]) => key)
  const held = await findRecords(repo, lacking, keys)
  if (!lacking.every((record) => held.has(record))) return undefined

  const { name, kind, head } = source
  const facts = { edit: 0, seen: head.rev, base: null }
  const { get, pages } = new SortedEntries(keys, (index, key) => {
    const [, record] = steps[index]
    return newEntry(key, record === null ? null : (held.get(record) ?? getBlock(tree.blocks, record)!), facts)
  })
  return {
    changes: { name, kind, head, get, pages },
    tree: { root: tree.root, outline: () => outlineOfPieces(whole) },
  }
}

/** The steps from the repo's upstream to the signed tree, and all the pieces of that tree. */
async function matchUp(
  repo: StoredRepo,
  tree: SignedTree,
): Promise<{ steps: Step[]; whole: Piece[] } | undefined> {
  const stops = stopsOf(tree)
  if (!stops) return undefined
  const pieces = await piecesOf(repo, (await storedOutline(repo)) ?? (await outlineOf(repo)), stops)
  const steps: Step[] = []
  const whole: Piece[][] = []
  let next = 0
  for (const { leaf, lost } of stops) {
    const start = next
    while (next < pieces.length && (!leaf || compareKeys(pieces[next].key, leaf.key) < 0)) next++
    const between = pieces.slice(start, next)
    const found = lost ? await findNode(repo, between, lost) : { run: [], rest: between }
    if (!found) return undefined
    for (const { key } of await unfolded(repo, found.rest)) steps.push([key, null])
    whole.push(found.run)
    if (!leaf) break

    const piece = pieces.at(next)
    const ours = piece && 'value' in piece && piece.key === leaf.key ? piece : undefined
    if (ours) next++
    if (ours?.value !== leaf.value) steps.push([leaf.key, leaf.value])
    whole.push([leaf])
  }
  return { steps, whole: whole.flat() }
}

function outlineOfPieces(pieces: Piece[]): Outline {
  const builder = new OutlineBuilder()
  for (const piece of pieces) {
    if ('value' in piece) builder.add(piece)
    else builder.setSubtree(piece.subtree)
  }
  return builder.finish()
}

/** Undefined if the tree has any fault but missing blocks. */
function stopsOf({ blocks, root }: SignedTree): Stop[] | undefined {
  const stops: Stop[] = []
  let lost: LostRange | undefined
  const { faults } = walkMst(blocks, root, {
    onLost: (gap) => (lost = gap),
    onEntry({ key, layer, digest }) {
      stops.push({ leaf: { key, layer, value: digest }, lost })
      lost = undefined
    },
  })
  return faults.every(({ kind }) => kind === 'missing') ? [...stops, { lost }] : undefined
}

/** The whole upstream in key order. Only the sections in which the CAR names a key are read. */
async function piecesOf(repo: StoredRepo, outline: Outline, stops: Stop[]): Promise<Piece[]> {
  const entered = new Set<number>()
  for (const { leaf } of stops) {
    const index = leaf ? sectionOf(outline, leaf.key) : 0
    if (leaf && leaf.key !== outline[index].key) entered.add(index)
  }
  const pieces: Piece[] = []
  for (const [index, { key, layer, value, subtree }] of outline.entries()) {
    if (index > 0) pieces.push({ key, layer, value })
    if (subtree === null) continue
    const folded: Folded = { key, layer: SECTION_LAYER, subtree, before: outline.at(index + 1)?.key }
    pieces.push(...(entered.has(index) ? await unfolded(repo, [folded]) : [folded]))
  }
  return pieces
}

async function unfolded(repo: StoredRepo, pieces: Piece[]): Promise<Leaf[]> {
  const leaves: Leaf[] = []
  for (const piece of pieces) {
    if ('value' in piece) leaves.push(piece)
    else await eachLeaf(repo, piece.key, piece.before, (leaf) => leaves.push(leaf))
  }
  return leaves
}

/** The pieces that make up a missing node, and those around them. */
interface Found {
  run: Piece[]
  rest: Piece[]
}

async function findNode(
  repo: StoredRepo,
  pieces: Piece[],
  { cid, layer }: LostRange,
): Promise<Found | undefined> {
  if (layer !== null) {
    return findRun(layer < SECTION_LAYER ? await unfolded(repo, pieces) : pieces, cid, layer)
  }
  // The root itself is missing: it is the empty tree, or any node that the repo has.
  if (cid === new MstBuilder().finish()) return { run: [], rest: pieces }
  for (let top = pieces.reduce((most, piece) => Math.max(most, piece.layer), 0); top >= 0; top--) {
    if (top === SECTION_LAYER - 1) pieces = await unfolded(repo, pieces)
    const found = findRun(pieces, cid, top)
    if (found) return found
  }
  return undefined
}

/** A node of some layer holds every key between two higher ones. */
function findRun(pieces: Piece[], cid: string, layer: number): Found | undefined {
  for (let start = 0, end = 0; start < pieces.length; start = ++end) {
    while (end < pieces.length && pieces[end].layer <= layer) end++
    const run = pieces.slice(start, end)
    if (run.length > 0 && nodeOf(run, layer) === cid) {
      return { run, rest: [...pieces.slice(0, start), ...pieces.slice(end)] }
    }
  }
  return undefined
}

function nodeOf(run: Piece[], layer: number): string {
  const [first] = run
  if (layer === SECTION_LAYER && 'subtree' in first) return cidOfDigest(first.subtree)
  const tree = new MstBuilder()
  for (const piece of run) {
    if ('value' in piece) tree.add(piece.key, piece.value, piece.layer)
    else tree.addSubtree(piece.subtree, piece.layer)
  }
  return tree.finish(layer)
}
