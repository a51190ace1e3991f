import { readPublicKey, signatureProblem } from '../atproto/keys.js'
import { hasCode, RepobaseError } from '../errors.js'
import { CarSource } from '../snapshot/car-source.js'
import type { Account } from './account.js'
import { LostAnswer, type Network, parseBody, xrpcUrl } from './http.js'

export interface CommitRef {
  cid: string
  rev: string
}

export function commitRefIn(value: unknown): CommitRef | undefined {
  const { cid, rev } = (value ?? {}) as Partial<CommitRef>
  return typeof cid === 'string' && typeof rev === 'string' ? { cid, rev } : undefined
}

export function latestCommit(network: Network, server: string, did: string): Promise<CommitRef> {
  return network.retrying(async () => {
    const latest = commitRefIn(
      parseBody((await network.request(xrpcUrl(server, 'sync.getLatestCommit', { did }))).body),
    )
    if (latest) return latest
    throw new RepobaseError('network', `${server} does not answer as a PDS does`)
  })
}

/**
 * The account's whole repo, checked block by block and against the key in its DID document.
 * With `salvage`, damage that outlasts every attempt is gone around.
 */
export async function downloadRepo(
  network: Network,
  server: string,
  { did, document }: Account,
  salvage = false,
): Promise<CarSource> {
  const name = new URL(server).host
  const source = await network.retrying(async (isLast) => {
    const { body } = await network.request(xrpcUrl(server, 'sync.getRepo', { did }))
    network.options.onProgress?.('Checking the download')
    try {
      return new CarSource(`the repo on ${name}`, 'car', body, { salvage: salvage && isLast })
    } catch (error) {
      // A download can end early without a sign, and a PDS does not hold the repo still for an export.
      if (!hasCode(error, 'damaged', 'invalid_input')) throw error
      throw new LostAnswer(isLast ? error.message : error.message.split('\n')[0], error)
    }
  })
  const problem =
    source.commit.did === did
      ? await signatureProblem(source.commit, await readPublicKey(document))
      : `it is the repo of ${source.commit.did}`
  if (problem) {
    throw new RepobaseError('damaged', `what ${name} sent is not proven to be from ${did}: ${problem}`)
  }
  return source
}
