// A throwaway Ethereum key, with which the SDK registers an inbox.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { secp256k1 } from "@noble/curves/secp256k1.js";
import { keccak_256 } from "@noble/hashes/sha3.js";
import { IdentifierKind, type Signer } from "@xmtp/node-sdk";

/** The signer whose key is in `file`. A new key is saved there if there is none. */
export function wallet(file: string): Signer {
  if (!existsSync(file)) writeFileSync(file, secp256k1.utils.randomSecretKey());
  const key = readFileSync(file);
  const address = keccak_256(secp256k1.getPublicKey(key, false).subarray(1)).subarray(-20);
  return {
    type: "EOA",
    getIdentifier: () => ({
      identifier: `0x${Buffer.from(address).toString("hex")}`,
      identifierKind: IdentifierKind.Ethereum,
    }),
    signMessage: (text) => {
      // EIP-191. Ethereum wants the recovery byte last, and counted from 27.
      const length = String(Buffer.byteLength(text));
      const hash = keccak_256(Buffer.from(`\x19Ethereum Signed Message:\n${length}${text}`));
      const signed = Buffer.from(secp256k1.sign(hash, key, { prehash: false, format: "recovered" }));
      return Buffer.concat([signed.subarray(1), Buffer.of(27 + signed.readUInt8(0))]);
    },
  };
}
