import { decodeLoosely, type Json } from '../../atproto/value/decode.js'
import { quoted } from '../../base/wording.js'
import type { Source } from '../source.js'
import { collectionNames, hasCollection } from './collections.js'
import { lastSegment } from './names.js'
import { countRecords, type Query, queryRecords } from './query.js'
import { pathOfTest } from './where.js'

/** How many records are read to learn which paths a collection has. */
const SAMPLE = 2000
const MOST_SUGGESTED = 3

/** Why a query found nothing, where the cause is a collection or a path that no record has. */
export async function whyEmpty(source: Source, { collection, where = [] }: Query): Promise<string[]> {
  if (collection !== undefined && !(await hasCollection(source, collection))) {
    return [await describeMissingCollection(source, collection)]
  }
  const causes: string[] = []
  for (const path of [where].flat().map(pathOfTest)) {
    if (await hasPath(source, collection, path)) continue
    causes.push(await describeMissingPath(source, collection, path))
  }
  return causes
}

export async function describeMissingCollection(source: Source, collection: string): Promise<string> {
  return `no record has the collection ${quoted(collection)}${suggest(collection, await collectionNames(source))}`
}

export async function hasPath(
  source: Source,
  collection: string | undefined,
  path: string,
): Promise<boolean> {
  return (await countRecords(source, { collection, where: [path], limit: 1 })) > 0
}

export async function describeMissingPath(
  source: Source,
  collection: string | undefined,
  path: string,
): Promise<string> {
  const paths = new Set<string>()
  for (const name of collection === undefined ? await collectionNames(source) : [collection]) {
    for await (const page of queryRecords(source, { collection: name, limit: SAMPLE, reverse: true })) {
      for (const { bytes } of page) addPaths(decodeLoosely(bytes), '', paths)
    }
  }
  const scope = collection === undefined ? '' : ` of ${collection}`
  return `no record${scope} has the path ${quoted(path)}${suggest(path, [...paths])}`
}

function addPaths(value: Json | undefined, prefix: string, paths: Set<string>): void {
  if (typeof value !== 'object' || value === null) return
  if (Array.isArray(value)) return value.forEach((element) => addPaths(element, prefix, paths))
  for (const [name, field] of Object.entries(value)) {
    paths.add(prefix + name)
    addPaths(field, `${prefix}${name}.`, paths)
  }
}

/** A name is near if the whole of it, or its last segment, is a slip or two away. */
function suggest(typed: string, names: readonly string[]): string {
  const wanted = typed.toLowerCase()
  const most = wanted.length > 4 ? 2 : 1
  const scored = names.map((name) => {
    const forms = [name, lastSegment(name)].map((form) => form.toLowerCase())
    const sameEnd = forms[1] === lastSegment(wanted) ? most : Infinity
    return { name, slips: Math.min(sameEnd, ...forms.map((form) => editDistance(wanted, form, most))) }
  })
  const fewest = scored.reduce((least, { slips }) => Math.min(least, slips), most)
  const near = scored.filter(({ slips }) => slips === fewest).map(({ name }) => name)
  return near.length > 0 ? `; did you mean ${near.slice(0, MOST_SUGGESTED).join(' or ')}?` : ''
}

/** Letters added, dropped, changed or swapped. Anything past `most` counts as Infinity. */
function editDistance(a: string, b: string, most: number): number {
  let start = 0
  while (start < a.length && a[start] === b[start]) start++
  if (start === a.length && start === b.length) return 0
  if (most === 0) return Infinity
  const isSwap = a[start] === b[start + 1] && a[start + 1] === b[start]
  const after = (inA: number, inB: number): number =>
    editDistance(a.slice(start + inA), b.slice(start + inB), most - 1)
  return 1 + Math.min(after(1, 0), after(0, 1), isSwap ? after(2, 2) : after(1, 1))
}
