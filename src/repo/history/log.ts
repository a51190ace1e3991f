import type { Counts } from '../change.js'
import { cidOfEntry, cidOrNull, fromKv, isLive, NONE } from '../entry.js'
import { type LogEntry, readKeyHistory, readLog } from './history.js'
import type { RepoView } from '../view.js'

export interface LoggedChange extends Counts, Pick<LogEntry, 'id' | 'kind' | 'command' | 'at'> {
  undone: boolean
  /** In the log of one record: its CID before and after. */
  oldCid?: string | null
  newCid?: string | null
}

/** Change sets, newest first: all of them, or those that wrote `key`. */
export async function* log(view: RepoView, key?: string): AsyncGenerator<LoggedChange> {
  const writes = new Map<number, Pick<LoggedChange, 'oldCid' | 'newCid'>>()
  let earliest = NONE
  if (key !== undefined) {
    const current = (await view.get([key])).at(0)
    if (isLive(current)) earliest = cidOfEntry(current)
    for await (const { id, before, cid } of readKeyHistory(view.kv, key)) {
      earliest = cidOfEntry(fromKv(before))
      writes.set(id, { oldCid: cidOrNull(earliest), newCid: cidOrNull(cid) })
    }
  }
  for await (const { id, kind, command, at, created, updated, deleted, undone, fresh } of readLog(view.kv)) {
    const write = fresh && !undone && earliest !== NONE ? { oldCid: null, newCid: earliest } : writes.get(id)
    if (key === undefined || write) {
      yield { id, kind, command, at, created, updated, deleted, undone, ...write }
    }
  }
}
