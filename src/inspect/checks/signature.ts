import type { Commit } from '../../atproto/commit.js'
import { accountKeyOf } from '../../atproto/did-document.js'
import { type PublicKeySource, readPublicKey, signatureProblem } from '../../atproto/signing-keys.js'

/** Says why a commit is not signed by the account's key, if it is not. */
export type SignatureCheck = (commit: Commit) => Promise<string | undefined>

export async function signatureCheck(source: PublicKeySource): Promise<SignatureCheck> {
  const { did, key } = accountKeyOf(source)
  const publicKey = await readPublicKey(key)
  return async (commit) =>
    did === undefined || did === commit.did
      ? signatureProblem(commit, publicKey)
      : `the DID document is that of ${did}, but the commit names ${commit.did}`
}
