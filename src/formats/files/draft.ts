import { createHash, randomBytes } from 'node:crypto'
import {
  chmodSync,
  chownSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs'
import { hostname } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { systemCode } from '../../base/errors.js'

/** The name of a workspace: the machine and the process that made it, when, and a random part. */
const WORKSPACE = /^\.repobase-([\da-f]{8})-(\d+)-(\d+)-[\da-f]{8}\.tmp$/
/** Inside it, the folder that is being replaced waits here under its own name. */
const ASIDE = 'aside'

const thisMachine = (): string => createHash('sha256').update(hostname()).digest('hex').slice(0, 8)

/**
 * Lets `write` make a file or folder in a private workspace beside `target`, then puts it in the place
 * of `target`. If anything fails, `target` is as it was.
 */
export async function replaceWithDraft(
  target: string,
  write: (draft: string) => Promise<void>,
): Promise<void> {
  const name = ['.repobase', thisMachine(), process.pid, Date.now(), randomBytes(4).toString('hex')].join('-')
  const workspace = join(dirname(target), `${name}.tmp`)
  const draft = join(workspace, 'draft')
  const aside = join(workspace, ASIDE)
  mkdirSync(workspace, { mode: 0o700 })
  try {
    await write(draft)
    copyAccess(target, draft)
    if (statSync(target, { throwIfNoEntry: false })?.isDirectory()) {
      mkdirSync(aside)
      renameSync(target, join(aside, basename(target)))
    }
    renameSync(draft, target)
  } finally {
    clear(workspace)
  }
}

/** Clears what killed exports left in a folder. */
export function clearAbandonedDrafts(folder: string): void {
  bestEffort(() => {
    for (const name of readdirSync(folder)) {
      if (isAbandoned(join(folder, name))) clear(join(folder, name))
    }
  })
}

/** Gives `draft` the mode and the owners of `original`, if there is one. */
export function copyAccess(original: string, draft: string): void {
  const stats = statSync(original, { throwIfNoEntry: false })
  if (!stats) return
  bestEffort(() => chownSync(draft, -1, stats.gid))
  bestEffort(() => chownSync(draft, stats.uid, -1))
  // The rights of one group must not pass to another.
  const kept = statSync(draft).gid === stats.gid ? 0o7777 : 0o707
  bestEffort(() => chmodSync(draft, stats.mode & kept), ['ENOTSUP', 'ENOSYS', 'EPERM'])
}

function isAbandoned(path: string): boolean {
  const [, machine, pid, time] = WORKSPACE.exec(basename(path)) ?? []
  // On a shared disk, another machine's process ids say nothing here.
  if (!machine || machine !== thisMachine()) return false
  const stats = lstatSync(path, { throwIfNoEntry: false })
  if (!stats?.isDirectory() || stats.uid !== (process.getuid?.() ?? 0)) return false
  // In a container, every run may have the same id.
  if (Number(pid) === process.pid) return Number(time) < Date.now() - process.uptime() * 1000
  try {
    return !process.kill(Number(pid), 0)
  } catch (error) {
    return systemCode(error) === 'ESRCH'
  }
}

/** Removes a workspace, but first puts back a folder whose replacement never arrived. */
function clear(workspace: string): void {
  bestEffort(() => {
    const aside = join(workspace, ASIDE)
    if (existsSync(aside)) {
      for (const name of readdirSync(aside)) {
        const home = join(dirname(workspace), name)
        if (!existsSync(home)) renameSync(join(aside, name), home)
      }
      // Half of a folder must never be put back.
      renameSync(aside, join(workspace, 'replaced'))
    }
    rmSync(workspace, { recursive: true, force: true })
  })
}

/** For a step that the system may refuse without harm to the export. */
function bestEffort(step: () => void, codes?: string[]): void {
  try {
    step()
  } catch (error) {
    if (!(codes?.includes(systemCode(error)) ?? systemCode(error))) throw error
  }
}
