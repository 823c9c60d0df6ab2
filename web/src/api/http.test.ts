import { expect, test } from "vitest";
import { tokenIn } from "./http";

test("a pasted link gives its token as it was before it was escaped", () => {
  expect(tokenIn("http://127.0.0.1:7878/#token=a%2Bb%2Fc%3D&run=r")).toBe("a+b/c=");
  expect(tokenIn(" a+b%2F= ")).toBe("a+b%2F=");
});
