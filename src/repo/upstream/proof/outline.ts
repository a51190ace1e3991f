// The tree is a function of its keys. So its root follows from an outline: the keys of layer 4 and up
// (one in 256), and the CID of the subtree after each. A small change reads only the sections that it is in.

import { type Digest, digestOf, digestOfCid } from '../../../atproto/cid.js'
import { MstBuilder } from '../../../atproto/mst/builder.js'
import { layerOf } from '../../../atproto/mst/node.js'
import { walkMst } from '../../../atproto/mst/walk.js'
import { compareKeys } from '../../../base/key-order.js'
import { countBefore } from '../../../base/search.js'
import { isLive, NONE, type RepoEntry, withoutScratch } from '../../entry.js'
import type { SignedTree, Source } from '../../source.js'

/** The layer of a section's subtree. */
export const SECTION_LAYER = 3

/** A key of the upstream's tree. */
export interface Leaf {
  key: string
  layer: number
  value: Digest
}

/** A high key, and the lower ones up to the next. The first section starts with the empty key, which is no leaf. */
export interface Section extends Leaf {
  subtree: Digest | null
}

export type Outline = Section[]

/** A tree whose root is known. */
export interface OutlinedTree {
  root: string
  outline(): Outline
}

/** Undefined where upstream has no record. */
function leafOf(stored: RepoEntry): Leaf | undefined {
  const entry = withoutScratch(stored)
  const base = entry?.facts.base ?? null
  if (base === NONE || (base === null && !isLive(entry))) return undefined
  const value = base === null ? digestOf(entry!.bytes!) : digestOfCid(base)
  return { key: stored.key, layer: layerOf(stored.key), value }
}

/** Visits the upstream between two keys: the records, with pending edits taken back. */
export async function eachLeaf(
  source: Source,
  after: string,
  before: string | undefined,
  visit: (leaf: Leaf) => void,
): Promise<void> {
  for await (const page of source.pages({ startAfter: after, stopAt: before })) {
    for (const entry of page) {
      if (before !== undefined && compareKeys(entry.key, before) >= 0) return
      const leaf = leafOf(entry)
      if (leaf) visit(leaf)
    }
  }
}

export class OutlineBuilder {
  readonly #sections: Section[]
  #subtree: MstBuilder | undefined

  constructor(first: Leaf = { key: '', layer: 0, value: '' }) {
    this.#sections = [{ ...first, subtree: null }]
  }

  add({ key, layer, value }: Leaf): void {
    if (layer <= SECTION_LAYER) return (this.#subtree ??= new MstBuilder()).add(key, value, layer)
    this.#closeSection()
    this.#sections.push({ key, layer, value, subtree: null })
  }

  setSubtree(subtree: Digest): void {
    this.#sections[this.#sections.length - 1].subtree = subtree
  }

  finish(): Outline {
    this.#closeSection()
    return this.#sections
  }

  #closeSection(): void {
    if (this.#subtree) this.setSubtree(digestOfCid(this.#subtree.finish(SECTION_LAYER)))
    this.#subtree = undefined
  }
}

/** Reads every record from `first`, or from the start, up to `before`. */
export async function outlineOf(source: Source, first?: Leaf, before?: string): Promise<Outline> {
  const builder = new OutlineBuilder(first)
  await eachLeaf(source, first?.key ?? '', before, (leaf) => builder.add(leaf))
  return builder.finish()
}

/** Reads only the upper nodes of a whole tree. */
export function outlineOfTree({ blocks, root }: SignedTree): Outline {
  const builder = new OutlineBuilder()
  walkMst(blocks, root, {
    enter({ layer, digest }) {
      if (layer === SECTION_LAYER) builder.setSubtree(digest)
      return layer !== SECTION_LAYER
    },
    onEntry: ({ key, layer, digest }) => builder.add({ key, layer, value: digest }),
  })
  return builder.finish()
}

/** The index of the section that a key starts, or lies in. */
export function sectionOf(outline: Outline, key: string): number {
  return countBefore(outline.length, (index) => compareKeys(outline[index].key, key) <= 0) - 1
}

/** The outline after the upstream has changed at some keys. */
export async function refreshed(
  outline: Outline,
  source: Source,
  changed: Iterable<string>,
): Promise<Outline> {
  const stale = new Uint8Array(outline.length)
  /** Sections whose own key may be gone, and which are read along with the one before. */
  const loose = new Uint8Array(outline.length)
  for (const key of changed) {
    const index = sectionOf(outline, key)
    stale[index] = 1
    if (outline[index].key !== key) continue
    loose[index] = 1
    stale[index - 1] = 1
  }
  const sections: Section[] = []
  for (let start = 0, end = 1; start < outline.length; start = end++) {
    while (loose[end]) end++
    const first = outline[start]
    sections.push(...(stale[start] ? await outlineOf(source, first, outline.at(end)?.key) : [first]))
  }
  return sections
}

export async function rootOfOutline(outline: Outline, source: Source): Promise<string> {
  const tree = new MstBuilder()
  // A tree without a high key is lower than a section, and small.
  if (outline.length === 1) {
    await eachLeaf(source, '', undefined, ({ key, value, layer }) => tree.add(key, value, layer))
  } else {
    for (const { key, value, layer, subtree } of outline) {
      if (key !== '') tree.add(key, value, layer)
      if (subtree !== null) tree.addSubtree(subtree, SECTION_LAYER)
    }
  }
  return tree.finish()
}
