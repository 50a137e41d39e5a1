//! Making and renewing a CA and a serving certificate. The time is an argument.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use x509_parser::prelude::{FromDer, GeneralName, Pem, X509Certificate};

use super::pair::{Error, expiry, load};

/// How many times longer a CA lives than a serving certificate. Renewed with a third of its life left,
/// it outlives every certificate that it signs.
const CA_FACTOR: i32 = 4;
const CA_NAME: &str = "runner-gate CA";

/// The entries of the certificate Secret, in PEM.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    /// `ca.crt`: the CA that signs, then earlier ones that have not expired.
    pub authorities: String,
    pub authority_key: String,
    pub certificate: String,
    pub key: String,
}

/// Each certificate in `pem`, as its own text and parsed.
fn split(pem: &str) -> impl Iterator<Item = (&str, Pem)> {
    let blocks = pem.split_inclusive("-----END CERTIFICATE-----").map(str::trim);
    blocks.filter_map(|block| Some((block, Pem::iter_from_buffer(block.as_bytes()).next()?.ok()?)))
}

/// Whether one of our own CAs signed this certificate, going by its name.
pub fn is_ours(certificate: &str) -> bool {
    split(certificate)
        .next()
        .is_some_and(|(_, pem)| pem.parse_x509().is_ok_and(|parsed| parsed.issuer().to_string().contains(CA_NAME)))
}

fn parameters(
    names: &[String],
    common_name: &str,
    now: Timestamp,
    lifetime: SignedDuration,
) -> Result<CertificateParams, Error> {
    let at = |offset: i64| {
        time::OffsetDateTime::from_unix_timestamp(now.as_second().saturating_add(offset))
            .map_err(|_| rcgen::Error::Time)
    };
    let mut parameters = CertificateParams::new(names)?;
    // An hour early, for API servers whose clock is behind ours.
    (parameters.not_before, parameters.not_after) = (at(-3600)?, at(lifetime.as_secs())?);
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    Ok(parameters)
}

impl Bundle {
    /// This bundle with whatever is missing, broken or due replaced.
    ///
    /// `trusted` says that clients have had time to learn `authorities`. Until then a certificate that still works
    /// is kept, since one from a new CA would be refused.
    pub fn renewed(
        &self,
        names: &[String],
        lifetime: SignedDuration,
        now: Timestamp,
        trusted: bool,
    ) -> Result<Self, Error> {
        let left = |der: &[u8]| expiry(der).map_or(SignedDuration::ZERO, |expires| expires.duration_since(now));
        let mut authorities: Vec<(&str, Pem)> =
            split(&self.authorities).filter(|(_, pem)| left(&pem.contents).is_positive()).collect();
        authorities.truncate(4);
        let signer = authorities.first().filter(|(_, pem)| left(&pem.contents) > lifetime * CA_FACTOR / 3);
        let signer_works = signer.zip(KeyPair::from_pem(&self.authority_key).ok()).is_some_and(|((_, pem), key)| {
            pem.parse_x509().is_ok_and(|parsed| parsed.public_key().raw == key.subject_public_key_info())
        });
        let mut next =
            Self { authorities: authorities.iter().flat_map(|(text, _)| [text, "\n"]).collect(), ..self.clone() };
        if !signer_works {
            next.add_authority(now, lifetime * CA_FACTOR)?;
        }
        let remaining = self.working_for(names, &authorities, now);
        if remaining.is_none_or(|remaining| remaining < lifetime / 3 && trusted && signer_works) {
            let issuer = Issuer::from_ca_cert_pem(
                split(&next.authorities).next().map_or("", |(text, _)| text),
                KeyPair::from_pem(&next.authority_key)?,
            )?;
            // Each handshake is signed with this key, and the default, P-384, is far slower.
            let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
            let mut leaf = parameters(names, "runner-gate", now, lifetime)?;
            leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            leaf.use_authority_key_identifier_extension = true;
            (next.certificate, next.key) = (leaf.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
        }
        Ok(next)
    }

    fn add_authority(&mut self, now: Timestamp, lifetime: SignedDuration) -> Result<(), Error> {
        let key = KeyPair::generate()?;
        let mut authority = parameters(&[], &format!("{CA_NAME} {}", now.as_second()), now, lifetime)?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        self.authorities.insert_str(0, &authority.self_signed(&key)?.pem());
        self.authority_key = key.serialize_pem();
        Ok(())
    }

    /// How much longer the serving certificate works for these names, if it does.
    fn working_for(&self, names: &[String], authorities: &[(&str, Pem)], now: Timestamp) -> Option<SignedDuration> {
        let (pair, expires) = load(&self.certificate, &self.key).ok()?;
        let (_, leaf) = X509Certificate::from_der(pair.cert.first()?).ok()?;
        let signed = authorities.iter().any(|(_, pem)| {
            pem.parse_x509().is_ok_and(|authority| leaf.verify_signature(Some(authority.public_key())).is_ok())
        });
        let covered = &leaf.subject_alternative_name().ok()??.value.general_names;
        let covers_all = names
            .iter()
            .all(|name| name.parse::<std::net::IpAddr>().is_ok() || covered.contains(&GeneralName::DNSName(name)));
        (signed && covers_all && expires > now).then(|| expires.duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: SignedDuration = SignedDuration::from_hours(90 * 24);

    fn day(day: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + day * 86_400).unwrap()
    }

    fn renewed(bundle: &Bundle, on: i64, trusted: bool) -> Bundle {
        bundle.renewed(&["gate.ci.svc".to_owned()], LIFETIME, day(on), trusted).unwrap()
    }

    #[test]
    fn over_three_years_each_certificate_is_trusted_by_the_bundle_of_the_day_before() {
        let mut bundle = renewed(&Bundle::default(), 0, false);
        let (mut leaves, mut signers) = (0, 0);
        for today in 1..1100 {
            let next = renewed(&bundle, today, true);
            for (served, published) in [(&next, &bundle), (&bundle, &next)] {
                let published: Vec<_> = split(&published.authorities).collect();
                assert!(served.working_for(&[], &published, day(today)).is_some(), "day {today}");
            }
            assert!(split(&next.authorities).count() <= 2);
            leaves += usize::from(next.certificate != bundle.certificate);
            signers += usize::from(next.authority_key != bundle.authority_key);
            bundle = next;
        }
        assert_eq!((leaves, signers), (18, 4));
    }

    #[test]
    fn a_serving_key_on_another_curve_is_kept_until_it_is_due() {
        let ours = renewed(&Bundle::default(), 0, false);
        let issuer = Issuer::from_ca_cert_pem(&ours.authorities, KeyPair::from_pem(&ours.authority_key).unwrap());
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let leaf = parameters(&["gate.ci.svc".to_owned()], "runner-gate", day(0), LIFETIME).unwrap();
        let certificate = leaf.signed_by(&key, &issuer.unwrap()).unwrap().pem();
        let stored = Bundle { certificate, key: key.serialize_pem(), ..ours };
        assert!(renewed(&stored, 1, true) == stored);
        let next = KeyPair::from_pem(&renewed(&stored, 61, true).key).unwrap();
        assert_eq!(next.algorithm(), &rcgen::PKCS_ECDSA_P256_SHA256);
    }

    #[test]
    fn a_working_certificate_waits_for_trust_and_a_broken_one_does_not() {
        let bundle = renewed(&Bundle::default(), 0, false);
        assert!(renewed(&bundle, 1, true) == bundle && renewed(&bundle, 80, false) == bundle);
        assert_ne!(renewed(&bundle, 91, false).certificate, bundle.certificate);
        let repaired = renewed(&Bundle { key: "half".to_owned(), ..bundle.clone() }, 1, false);
        assert!(load(&repaired.certificate, &repaired.key).is_ok() && repaired.authorities == bundle.authorities);
        let rekeyed = renewed(&Bundle { authority_key: String::new(), ..bundle.clone() }, 1, true);
        assert!(rekeyed.certificate == bundle.certificate && rekeyed.authorities.ends_with(&bundle.authorities));
    }
}
