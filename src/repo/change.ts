import { compareKeys } from '../base/key-order.js'
import { isLive, type RepoEntry, sameContent } from './entry.js'

/** One key on two sides: in two sources, or in a repo before and after a write. */
export interface Change {
  key: string
  before: RepoEntry | undefined
  after: RepoEntry | undefined
}

/** A change of content. `missing` is a record that the other side lacks without proving it deleted. */
export interface Difference extends Change {
  action: 'create' | 'update' | 'delete' | 'missing'
}

function actionOf({ before, after }: Change): 'create' | 'update' | 'delete' | undefined {
  if (sameContent(before, after)) return undefined
  return !isLive(after) ? 'delete' : isLive(before) ? 'update' : 'create'
}

export interface Counts {
  created: number
  updated: number
  deleted: number
}

const COUNTED = { create: 'created', update: 'updated', delete: 'deleted' } as const

export function countChanges(
  changes: readonly Change[],
  counts: Counts = { created: 0, updated: 0, deleted: 0 },
): Counts {
  for (const change of changes) {
    const action = actionOf(change)
    if (action) counts[COUNTED[action]]++
  }
  return counts
}

export function differencesIn(changes: readonly Change[]): Difference[] {
  const differences: Difference[] = []
  for (const change of changes) {
    const action = actionOf(change)
    if (action) differences.push({ action, key: change.key, before: change.before, after: change.after })
  }
  return differences
}

class Cursor {
  page: RepoEntry[] = []
  index = 0
  done = false
  readonly pages: AsyncIterator<RepoEntry[]>

  constructor(pages: AsyncIterable<RepoEntry[]>) {
    this.pages = pages[Symbol.asyncIterator]()
  }

  get spent(): boolean {
    return this.index === this.page.length && !this.done
  }

  async refill(): Promise<void> {
    while (this.spent) {
      const next = await this.pages.next()
      this.done = next.done ?? false
      this.page = next.done ? [] : next.value
      this.index = 0
    }
  }
}

/** Pairs two key-ordered streams. It never runs ahead of either, so its consumer may write to them. */
export async function* join(
  before: AsyncIterable<RepoEntry[]>,
  after: AsyncIterable<RepoEntry[]>,
): AsyncGenerator<Change[]> {
  const [left, right] = [new Cursor(before), new Cursor(after)]
  for (;;) {
    await left.refill()
    await right.refill()
    if (left.done && right.done) return
    const changes: Change[] = []
    while (!left.spent && !right.spent) {
      const a = left.page[left.index]
      const b = right.page[right.index]
      const order = left.done ? 1 : right.done ? -1 : a.key === b.key ? 0 : compareKeys(a.key, b.key)
      changes.push({
        key: order > 0 ? b.key : a.key,
        before: order <= 0 ? a : undefined,
        after: order >= 0 ? b : undefined,
      })
      if (order <= 0) left.index++
      if (order >= 0) right.index++
    }
    yield changes
  }
}
