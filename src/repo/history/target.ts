import { RepobaseError } from '../../base/errors.js'
import type { RepoView } from '../view.js'
import { cidOfEntry, fromKv } from '../entry.js'
import { type LogEntry, type Logged, notInLog, readLog, readReplaced } from './history.js'

/** A change set that can be undone, and all those after it, newest first. */
export interface Target {
  entry: LogEntry
  later: Logged[]
}

export function cannotUndo({ command }: LogEntry, cause: string): RepobaseError {
  return new RepobaseError('conflict', `"${command}" cannot be undone: ${cause}`)
}

function stands({ kind, undone }: Logged): boolean {
  return !undone && kind !== 'undo'
}

/** The change set with this id, or without one the latest that stands and is no push. */
export async function findTarget(view: RepoView, id?: number): Promise<Target> {
  const later: Logged[] = []
  for await (const entry of readLog(view.kv)) {
    const isMeant = id === undefined ? stands(entry) && entry.kind !== 'push' : entry.id === id
    if (isMeant) {
      await checkCanUndo(view, entry, later.filter(stands))
      return { entry, later }
    }
    later.push(entry)
  }
  throw notInLog(id === undefined ? 'there is nothing to undo' : `there is no change set ${id}`)
}

export async function nextUndo(view: RepoView, id?: number): Promise<LogEntry> {
  return (await findTarget(view, id)).entry
}

async function checkCanUndo(view: RepoView, target: Logged, later: Logged[]): Promise<void> {
  if (target.undone) throw cannotUndo(target, 'it has been undone already')
  if (target.kind === 'undo') throw cannotUndo(target, 'it is itself an undo; make the change again')
  if (target.kind === 'push') throw cannotUndo(target, 'undo the edits that it sent, and push again')
  if (target.kind === 'edit') return checkUntouched(view, target, later)
  if (target.id <= view.state.pushed) {
    throw cannotUndo(target, 'a push has built on it; name an edit by its id in the log')
  }
  if (later.length > 0) throw cannotUndo(target, `change set ${later[0].id} came after it; undo that first`)
}

async function checkUntouched({ kv }: RepoView, target: LogEntry, later: LogEntry[]): Promise<void> {
  if (later.length === 0) return
  const keys = new Set<string>()
  for await (const page of readReplaced(kv, target.id)) for (const { key } of page) keys.add(key)
  for (const { id, kind, command } of later) {
    for await (const page of readReplaced(kv, id)) {
      // An import that only settles an edit leaves its record as it was.
      const touched = page.find(
        ({ key, before, cid }) => keys.has(key) && (kind === 'edit' || cidOfEntry(fromKv(before)) !== cid),
      )
      if (touched) throw cannotUndo(target, `${touched.key} was changed later, by ${id} ("${command}")`)
    }
  }
}
