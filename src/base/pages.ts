import { PAGE } from './limits.js'

export function* inPages<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let at = 0; at < items.length; at += PAGE.entries) yield items.slice(at, at + PAGE.entries)
}

export function byKey<Item extends { key: string }>(items: readonly Item[]): Map<string, Item> {
  return new Map(items.map((item) => [item.key, item]))
}
