// How much to download: nothing, what is new since the commit that the repo holds, or everything.

import { type Commit, readCommit } from '../atproto/commit.js'
import { hasCode, RepobaseError } from '../base/errors.js'
import { type CarSource, DamagedCar } from '../formats/car/source.js'
import { isProven, type Source } from '../repo/source.js'
import { LostAnswer, Refusal } from './http.js'
import { Forgery, type Remote } from './remote.js'

/** The commit that a repo holds, and whether its upstream is proven to be that. */
export interface Held {
  commit: Commit
  proven: boolean
}

export async function heldBy(repo: Source): Promise<Held | undefined> {
  const commit = repo.head.commit && readCommit(repo.head.commit)
  return commit ? { commit, proven: await isProven(repo) } : undefined
}

/** Takes the download, or undefined if nothing is new. It throws `damaged` if it needs everything. */
export type Accept = (download: CarSource | undefined) => Promise<void>

/** Returns the download that was accepted, for the caller to close. */
export async function sync(
  remote: Remote,
  held: Held | undefined,
  salvage: boolean,
  accept: Accept,
): Promise<CarSource | undefined> {
  if (held) {
    try {
      return await offer(await whatIsNew(remote, held), accept)
    } catch (error) {
      if (!isWorthEverything(error)) throw error
    }
  }
  return offer(await everything(remote, salvage), accept)
}

async function offer(download: CarSource | undefined, accept: Accept): Promise<CarSource | undefined> {
  try {
    await accept(download)
    return download
  } catch (error) {
    download?.close()
    throw error
  }
}

function isWorthEverything(error: unknown): boolean {
  if (error instanceof Forgery) return false
  return error instanceof LostAnswer || error instanceof Refusal || hasCode(error, 'damaged', 'invalid_input')
}

async function whatIsNew(remote: Remote, { commit, proven }: Held): Promise<CarSource | undefined> {
  if (proven && (await remote.latestCommit())?.cid === commit.cid) return undefined
  if (commit.rev === null) throw new RepobaseError('damaged', 'there is no rev to start from')
  try {
    return await remote.download({ since: commit.rev })
  } catch (error) {
    // With nothing new, the answer names its commit and has no block.
    const namesOurs = error instanceof DamagedCar && error.missingCommit === commit.cid
    if (proven && namesOurs) return undefined
    throw error
  }
}

/** With `salvage`, damage that outlasts every attempt is gone around. */
function everything(remote: Remote, salvage: boolean): Promise<CarSource> {
  return remote.network.retrying(async (isLast) => {
    let download: CarSource | undefined
    try {
      download = await remote.download({ salvage: salvage && isLast })
      // Reading is what refuses a CAR that lacks blocks.
      await download.get([])
      return download
    } catch (error) {
      download?.close()
      // A download can end early without a sign, and a PDS does not hold the repo still for an export.
      const mayPass = hasCode(error, 'damaged', 'invalid_input') && !(error instanceof Forgery)
      throw mayPass ? new LostAnswer(error.message.split('\n')[0], error) : error
    }
  })
}
